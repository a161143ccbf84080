const assert = require("node:assert");
const fs = require("node:fs");
const { before, test } = require("node:test");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

let grammar;

before(async () => {
  await oniguruma.loadWASM(fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
  const loadGrammar = async () => require("../syntaxes/pyplyne.tmLanguage.json");
  grammar = await new textmate.Registry({ onigLib: oniguruma, loadGrammar }).loadGrammar("source.pyplyne");
});

// The innermost scope where `text` last appears, which is in the last line.
function scopeOf(source, text) {
  const lines = source.split("\n");
  let result = { ruleStack: textmate.INITIAL };
  for (const line of lines) result = grammar.tokenizeLine(line, result.ruleStack);
  const at = lines.at(-1).lastIndexOf(text);
  return result.tokens.find((token) => token.startIndex <= at && at < token.endIndex).scopes.at(-1);
}

for (const [source, text, scope] of [
  ["t |> where(x)", "|>", "keyword.operator.pipe"],
  ["t |> collect", "collect", "entity.name.function.verb"],
  ["x = defer df [1]", "defer", "storage.modifier"],
  ["x = defer df [1]", "df", "storage.modifier"],
  ["df = deferred", "df", "source"],
  ["x = df if a else b", "df", "source"],
  ["param n: int = 5", "param", "storage.type.param"],
  ["param = 5", "param", "source"],
  ["where(`a # b` > @limit)", "#", "variable.other.property.column"],
  ["where(`a # b` > @limit)", "limit", "variable.other.readwrite"],
  ["map(_1 + x_1)", "_1 ", "variable.language.placeholder"],
  ["x = 1.5e3 # note", "e3", "constant.numeric"],
  ["x = 1.5e3 # note", "note", "comment.line.number-sign"],
  ['f"{`a b`:#x} c"', "a b", "variable.other.property.column"],
  ['f"{`a b`:#x} c"', "c", "string.interpolated"],
  ['f("C:\\data\\", 12)', "12", "constant.numeric"],
  ['"a\\" b"', "b", "string.quoted"],
  ['x = """one\ntwo', "two", "string.quoted.triple"],
  ['x = "open\n12', "12", "constant.numeric"],
  ['x = f"open {a\n12', "12", "constant.numeric"],
]) {
  test(`${text} in ${JSON.stringify(source)}`, () => assert.equal(scopeOf(source, text), `${scope}.pyplyne`));
}
