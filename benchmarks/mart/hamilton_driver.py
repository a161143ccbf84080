"""usage: hamilton_driver.py DATA_DIR {csv|parquet} OUT_DIR"""

import os
import sys
from pathlib import Path

os.environ.update(HAMILTON_TELEMETRY_ENABLED="false", HAMILTON_AUTOLOAD_EXTENSIONS="0")
import hamilton_flow
from hamilton import driver

data, fmt, out = sys.argv[1:]
Path(out).mkdir(parents=True, exist_ok=True)
targets = ["totals", "late", "monthly", "nations", "top_customers", "priorities"]
flow = driver.Builder().with_modules(hamilton_flow).build()
for name, table in flow.execute(targets, inputs={"data": data, "fmt": fmt}).items():
    table.write_csv(f"{out}/{name}.csv")
