"""Writes one table as CSV, Parquet and xlsx with pandas, as the independent input of format_container_test.go."""

from decimal import Decimal

import numpy as np
import pandas as pd

ROW_COUNT = 40
random = np.random.default_rng(0)
frame = pd.DataFrame(
    {
        "taken": pd.date_range("2024-02-28 23:50:00.250", periods=ROW_COUNT, freq="61s"),
        "level": random.normal(0, 1e-3, ROW_COUNT).round(12),
        "flow": np.where(np.arange(ROW_COUNT) % 7 == 3, np.nan, random.normal(300, 9, ROW_COUNT).round(6)),
        "pulses": random.integers(-50, 50, ROW_COUNT).astype("int16"),
        "total": random.integers(3e9, 4e9, ROW_COUNT).astype("uint32"),
        "price": [Decimal(int(cents)) / 100 for cents in random.integers(-999, 999, ROW_COUNT)],
        "gain": (random.integers(0, 99, ROW_COUNT) / 8).astype("float32"),
        "running": random.random(ROW_COUNT) < 0.5,
        "mode": random.choice(["idle", "wärm, up"], ROW_COUNT),
    }
)
frame.to_csv("readings.csv", index=False)
frame.set_axis(random.permutation(1000)[:ROW_COUNT]).to_parquet("readings.parquet", row_group_size=25)
frame.to_parquet("readings-spark.parquet", compression="zstd", use_dictionary=False, use_deprecated_int96_timestamps=True)
pd.DataFrame({"zero": np.zeros(5_000_000)}).to_parquet("zeros.parquet", compression="zstd")
with pd.ExcelWriter("readings.xlsx", engine="openpyxl") as writer:
    frame.astype({"price": float}).to_excel(writer, sheet_name="Pump", index=False, startrow=2)
    pd.DataFrame({"a": [1, 2]}).to_excel(writer, sheet_name="Other", index=False)
    sheet = writer.sheets["Pump"]
    sheet["A1"] = "Weekly report"
    for cell in sheet["A"][3:]:
        cell.number_format = "d/m/yy h:mm"
    for cell in sheet["C"][3:]:
        cell.number_format = '#,##0 "dm³/s"'
