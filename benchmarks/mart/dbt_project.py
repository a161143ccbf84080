"""Writes the mart as a dbt project: the stages of `plain_duckdb` as tables, and its outputs as external models."""

import re

from benchmarks.mart.plain_duckdb import OUTPUTS, STAGES

PROJECT = "name: mart\nprofile: mart\nflags: {send_anonymous_usage_stats: false}\n"
PROFILES = "mart: {target: here, outputs: {here: {type: duckdb, path: ':memory:', threads: 2}}}\n"


def write_project(folder, data, fmt):
    models = {
        name: ("materialized='view'", f"select * from '{data}/{name}.{fmt}'")
        for name in ("lineitem", "orders", "customer")
    }
    models |= {
        name: ("materialized='table'", f"select {columns} from ({sql})") for name, (columns, sql) in STAGES.items()
    }
    models |= {name: (f"materialized='external', location='out/{name}.csv'", sql) for name, sql in OUTPUTS.items()}
    for made in ("models", "out"):
        (folder / made).mkdir(parents=True, exist_ok=True)
    (folder / "dbt_project.yml").write_text(PROJECT)
    (folder / "profiles.yml").write_text(PROFILES)
    for name, (config, sql) in models.items():
        linked = re.sub(rf"\b(from|join) ({'|'.join(models)})\b", r"\1 {{ ref('\2') }}", sql)
        (folder / "models" / f"{name}.sql").write_text(f"{{{{ config({config}) }}}}\n{linked}\n")
