from paths import ROOT

import solitaire_env


def test_the_citation_names_this_version():
    lines = (ROOT / "CITATION.cff").read_text("utf-8").splitlines()
    assert f"version: {solitaire_env.__version__}" in lines
