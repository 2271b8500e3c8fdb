"""docs/api.md says what the docstrings say, and leaves out nothing that is public."""

import importlib
import inspect

import pytest
import write_api_docs
from write_api_docs import PUBLIC_MODULES, exports, members


def test_the_page_is_up_to_date():
    assert write_api_docs.PAGE.read_text("utf-8") == write_api_docs.page(), "run `make docs`"


def test_everything_public_has_its_own_docstring():
    assert list(write_api_docs.undocumented()) == []


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_the_source_is_read_as_python_reads_it(name):
    pytest.importorskip(PUBLIC_MODULES[name])
    module = importlib.import_module(name)
    assert [export.name for export in exports(name)] == list(module.__all__)
    for export in exports(name):
        if inspect.isclass(value := getattr(module, export.name)):
            methods = inspect.getmembers(value, inspect.isfunction)
            ours = {key for key, method in methods if method.__module__.startswith("solitaire_")}
            assert {key for key in ours if not key.startswith("_")} <= members(export).keys()
