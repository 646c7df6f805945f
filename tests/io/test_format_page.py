"""The page on the format names every key of a file, and no other."""

import re
from pathlib import Path

from file_samples import stopped, table, unpack


def test_each_part_has_the_keys_that_its_table_lists(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "format.md").read_text("utf-8")
    stopped(*table(), 1, hidden=2, checkpoint=tmp_path / "run")
    model = unpack((tmp_path / "run").read_bytes())[0]["model"]
    parts = {"model": model, "network": model["networks"][0], "target": model["decoder"]["target"]}
    parts |= {name: model[name] for name in ("reader", "encoding", "combiner", "training")}
    parts |= {name: model["training"][name] for name in ("recipe", "progress")}
    for name, part in parts.items():
        section = page.split(f"### `{name}`\n")[1].split("\n#")[0]
        first_cells = "".join(re.findall(r"^\|([^|]*)\|", section, re.MULTILINE))
        assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(part), name
