import re
import runpy
from pathlib import Path

import syncrank_jax as sr

ROOT = Path(__file__).parents[2]


def test_the_api_reference_is_up_to_date():
    page = runpy.run_path(ROOT / "scripts" / "api_reference.py")["page"]()
    assert sorted(re.findall(r"^### (\w+)$", page, re.MULTILINE)) == sorted(sr.__all__)
    is_current = (ROOT / "docs" / "api.md").read_text("utf-8") == page
    assert is_current, "Run `python scripts/api_reference.py`."


def test_every_docstring_example_prints_what_it_shows(python):
    # The last digit of a float32 depends on the compiler's options and the processor.
    run = "import numpy, pytest; numpy.set_printoptions(5); raise SystemExit(pytest.main())"
    python("-c", run, "--doctest-modules", "-p", "no:cacheprovider", ROOT / "syncrank_jax")
