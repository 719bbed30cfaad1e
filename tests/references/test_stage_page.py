from isp.config.registry import METHODS, STAGES
from isp.engine import catalogue
from references import stage_page


def test_the_page_is_what_the_definitions_say():
    stored = stage_page.PAGE.read_text("utf-8")
    assert stored == stage_page.text(), f"docs/stages.md is out of date: run {stage_page.COMMAND}"


def test_every_stage_method_and_parameter_is_described():
    entries = [catalogue.stage(name) for name in stage_page.own(STAGES)]
    entries += [catalogue.method(name) for name in stage_page.own(METHODS)]
    assert not [entry.name for entry in entries if not entry.description]
    assert not [(e.name, p.name) for e in entries for p in e.parameters if not p.description]
