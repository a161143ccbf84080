"""What we know of each kind of node in a Polars expression. One that isn't listed may do anything."""


def _kinds(names: str, space: str = "") -> frozenset[str]:
    return frozenset(space + name for name in names.split())


# They must see the aggregates inside them, rather than those aggregates' results.
REGROUPING = _kinds("Over Rolling Range.IntRange")

# No row's values can make them raise.
NEVER_FAILING = (
    _kinds("Element Alias Column Selector Literal DataTypeFunction BinaryExpr Cast Sort SortBy Ternary Explode Filter")
    | _kinds("Over Slice KeepName Len Field Eval StructEval RenameAlias")
    | _kinds("Min Max Median NUnique First FirstNonNull Last LastNonNull Mean Implode Count Sum Std Var", "Agg.")
    | _kinds("Abs Negate Sign Floor Ceil Round Log Exp Coalesce FillNull Shift ListExpr.Length")
    | _kinds("Year Quarter Month Week WeekDay Day OrdinalDay Date Hour Minute Second", "TemporalExpr.")
    | _kinds("StartsWith EndsWith Lowercase Uppercase LenChars LenBytes StripChars", "StringExpr.")
    | _kinds(
        """Any All IsEmpty HasNulls IsNull IsNotNull IsFinite IsInfinite IsNan IsNotNan IsFirstDistinct IsLastDistinct
        IsUnique IsDuplicated IsBetween IsIn IsClose IsSorted AllHorizontal AnyHorizontal Not""",
        "Boolean.",
    )
)

# They have no effects, and give the same for the same rows. Not so those that call Python, draw random numbers, or
# leave an order or a tie to chance.
REPEATABLE = (
    NEVER_FAILING
    | REGROUPING
    | _kinds(
        """StrictCast PureBatches Gather Agg.Item Hist NullCount Hash Mm3Hash ArgWhere IndexOf SearchSorted Atan2
        FillNullWithStrategy RollingExpr RollingExprBy Append ShiftAndFill DropNans DropNulls Quantile Skew Kurtosis
        Reshape RepeatBy ArgUnique ArgMin ArgMax ArgSort Product Rank Repeat Clip AsList AsStruct CumCount CumSum
        CumProd CumMin CumMax Reverse UniqueCounts ApproxNUnique Diff PctChange Interpolate InterpolateBy Entropy XLogY
        Log1p Erf Erfc DecimalArith Sql TruncArith RoundSF Truncate UpperBound LowerBound ConcatExpr Correlation PeakMin
        PeakMax Cut QCut Bin RLE RLEID ToPhysical SetSortedFlag CumSumHorizontal MaxHorizontal MinHorizontal
        SumHorizontal MeanHorizontal EwmMean EwmMeanBy EwmSum EwmSumBy EwmStd EwmVar Replace ReplaceStrict GatherEvery
        Reinterpret ExtendConstant RowEncode RowDecode Pow Trigonometry Bitwise Business"""
    )
    | _kinds(
        """Length Slice Min Max Sum Dot ToList Std Var Mean Median Sort ArgMin ArgMax Get Join Contains CountMatches
        Shift Explode Concat ToStruct""",
        "ArrayExpr.",
    )
    | _kinds(
        """Contains StartsWith EndsWith Find FindMany HexDecode HexEncode Base64Decode Base64Encode Size Reinterpret
        Slice Head Tail Get""",
        "BinaryExpr.",
    )
    | _kinds("LenBytes LenChars StartsWith EndsWith Slice", "Categorical.")
    | _kinds(
        """Concat Contains DropNulls Slice Shift Get Gather GatherEvery CountMatches Sum Max Min Mean Median Std Var
        ArgMin ArgMax Diff Sort SetOperation Join ToArray ToStruct ToMap""",
        "ListExpr.",
    )
    | _kinds("Entries Keys Values Length ContainsKey Get", "MapExpr.")
    | _kinds(
        """Format ConcatHorizontal ConcatVertical Contains CountMatches Extract ExtractAll ExtractGroups Find ToInteger
        JsonDecode JsonPathMatch Replace Normalize Reverse PadStart PadEnd Slice Head Tail HexEncode HexDecode
        Base64Encode Base64Decode StripCharsStart StripCharsEnd StripPrefix StripSuffix SplitExact SplitN Strptime Split
        SplitRegex ToDecimal Titlecase ZFill ContainsAny ReplaceMany ExtractMany FindMany EscapeRegex FromCodePoint""",
        "StringExpr.",
    )
    | _kinds("FieldByName RenameFields Drop PrefixFields SuffixFields JsonEncode SelectFields", "StructExpr.")
    | _kinds(
        """Millennium Century IsLeapYear IsoYear DaysInMonth Time Duration Millisecond Microsecond Nanosecond TotalDays
        TotalHours TotalMinutes TotalSeconds TotalMilliseconds TotalMicroseconds TotalNanoseconds ToString CastTimeUnit
        ConvertTimeZone TimeStamp Truncate OffsetBy MonthStart MonthEnd BaseUtcOffset DSTOffset Round Replace
        ReplaceTimeZone Combine DatetimeFunction DateDiff""",
        "TemporalExpr.",
    )
    | _kinds(
        """IntRanges LinearSpace LinearSpaces DateRange DateRanges DatetimeRange DatetimeRanges TimeRange TimeRanges""",
        "Range.",
    )
)

# The names of the columns that they read may show in their values, or decide which are read.
SEEING_NAMES = _kinds("Selector AsStruct StructEval CumSumHorizontal DataTypeFunction KeepName RenameAlias Sql")

# The functions that have functions of their own.
NAMESPACES = frozenset(kind.partition(".")[0] for kind in REPEATABLE if "." in kind)
