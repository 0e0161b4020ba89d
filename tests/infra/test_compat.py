"""Whatever deployed the release's templates and modules can deploy today's, and finds the same outputs."""

import re
from pathlib import PurePath

import pytest
from cfnlint.decode import cfn_yaml

from support import RELEASE, REPOSITORY, run
from support.cloudformation import template


def git(*arguments):
    return run("git", *arguments, cwd=REPOSITORY)


def released(directory, suffix):
    """The text of the release's files in a directory."""
    paths = git("ls-tree", "--name-only", RELEASE, f"{directory}/").split()
    return {PurePath(path).stem: git("show", f"{RELEASE}:{path}") for path in paths if path.endswith(suffix)}


TEMPLATES = released("infra/cloudformation", ".yaml")
MODULES = git("ls-tree", "--name-only", RELEASE, "infra/terraform/modules/").split()


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_takes_the_released_parameters(name):
    old, new = cfn_yaml.loads(TEMPLATES[name])["Parameters"], template(name)["Parameters"]
    assert set(old) - set(new) == set()
    required = [{key for key, rules in each.items() if "Default" not in rules} for each in (old, new)]
    assert required[1] - required[0] == set()
    for key, was in old.items():
        now = new[key]
        if (was["Type"], now["Type"]) == ("Number", "String"):
            numbers = range(was["MinValue"], was["MaxValue"] + 1)
            assert all(re.fullmatch(now["AllowedPattern"], str(number)) for number in numbers), key
            continue
        assert now["Type"] == was["Type"], key
        if "AllowedValues" in now:
            assert "AllowedValues" in was, key
            assert set(was["AllowedValues"]) <= set(now["AllowedValues"]), key
        for least, most in [("MinValue", "MaxValue"), ("MinLength", "MaxLength")]:
            assert now.get(least, float("-inf")) <= was.get(least, float("-inf")), key
            assert now.get(most, float("inf")) >= was.get(most, float("inf")), key


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_gives_the_released_outputs(name):
    old = cfn_yaml.loads(TEMPLATES[name]).get("Outputs", {})
    new = template(name).get("Outputs", {})
    assert set(old) - set(new) == set()
    for key, was in old.items():
        assert new[key].get("Condition") in (None, was.get("Condition")), key
        if "Export" in was:
            assert new[key].get("Export") == was["Export"], key


def blocks(kind, module):
    """The bodies of a module's blocks by name, released and today. `tofu fmt` fixes their layout."""
    texts = released(module, ".tf").values(), [path.read_text() for path in (REPOSITORY / module).glob("*.tf")]
    block = re.compile(rf'^{kind} "([^"]+)" {{(}}$|.*?^}})', re.MULTILINE | re.DOTALL)
    old, new = (dict(block.findall("\n".join(files))) for files in texts)
    assert old
    return old, new


@pytest.mark.parametrize("module", MODULES)
def test_a_module_takes_the_released_variables(module):
    old, new = blocks("variable", module)
    assert set(old) - set(new) == set()
    required = [{key for key, body in each.items() if not re.search(r"\n  default +=", body)} for each in (old, new)]
    assert required[1] - required[0] == set()


@pytest.mark.parametrize("module", MODULES)
def test_a_module_gives_the_released_outputs(module):
    old, new = blocks("output", module)
    assert set(old) - set(new) == set()
