"""JUnit XML: a suite for each server, a case for each check."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from toolwitness.render.checks import Check, Suite
from toolwitness.text.escape import visible, visible_block, visible_lines


def render(suites: Sequence[Suite]) -> str:
    root = Element("testsuites", name="toolwitness")
    root.extend([_suite(suite) for suite in suites])
    _add_totals(root, sum(suite.seconds for suite in suites))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_totals(element: Element, seconds: float) -> None:
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in tags.items():
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
    element.set("time", f"{seconds:.3f}")


def _suite(suite: Suite) -> Element:
    name = visible(suite.name)
    element = Element("testsuite", name=name)
    if suite.summary:
        properties = SubElement(element, "properties")
        SubElement(properties, "property", name="summary", value=visible_block(suite.summary))
    element.extend([_case(check, name) for check in suite.checks])
    if suite.error:
        case = SubElement(element, "testcase", classname=name, name="start")
        error = SubElement(case, "error", message=visible_lines(suite.error)[0])
        error.text = visible_block(suite.error)
    _add_totals(element, suite.seconds)
    return element


def _case(check: Check, server: str) -> Element:
    case = Element("testcase", classname=visible(check.group) or server, name=visible(check.id))
    message = visible(check.message)
    if check.result == "pass":
        return case
    if check.result == "fail" and not check.excuse:
        outcome = SubElement(case, "failure", message=message, type=visible(check.rule))
    else:
        excuse = check.excuse and f" [{visible(check.excuse)}]"
        outcome = SubElement(case, "skipped", message=message + excuse)
    outcome.text = visible_block(check.detail) or None
    return case
