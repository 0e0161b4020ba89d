"""Every module and example: format, validity, lint, and its own tests."""

import json
import os
import re

import pytest

from support import REPOSITORY, placeholder_zips, run
from support.terraform import MIRROR, plan, tofu, under

ROOT = REPOSITORY / "infra/terraform"
DIRECTORIES = sorted(str(p.parent.relative_to(ROOT)) for p in ROOT.glob("*/*/main.tf"))
each_directory = pytest.mark.parametrize("name", DIRECTORIES)


def test_format(checkout):
    assert run("tofu", "fmt", "-check", "-diff", "-recursive", cwd=checkout) == ""


def test_every_directory_accepts_the_pinned_provider(checkout, tmp_path, monkeypatch):
    monkeypatch.delenv("TF_REATTACH_PROVIDERS", raising=False)
    root = os.path.relpath(checkout / "infra/terraform", tmp_path)
    modules = {f"m{n}": {"source": f"{root}/{name}"} for n, name in enumerate(DIRECTORIES)}
    (tmp_path / "main.tf.json").write_text(json.dumps({"module": modules}))
    assert "Installed hashicorp/aws" in tofu(tmp_path, "init", "-backend=false", f"-plugin-dir={MIRROR}")


@each_directory
def test_validate_and_tflint(terraform, name):
    directory = terraform / name
    assert tofu(directory, "validate").strip() == "Success! The configuration is valid."
    assert run("tflint", "--no-color", cwd=directory) == ""


@each_directory
def test_tofu_test(terraform, name):
    assert re.search(r"Success! [1-9]\d* passed, 0 failed", tofu(terraform / name, "test"))


@pytest.fixture
def plan_example(terraform, tmp_path):
    """Plans an example with a release's zips."""
    placeholder_zips(tmp_path)

    def plan_example(example, **variables):
        resources = plan(terraform / "examples" / example, zip_directory=tmp_path, **variables)
        zips = [values["filename"] for address, values in resources.items() if ".aws_lambda_function." in address]
        assert sorted(zips) == sorted(map(str, tmp_path.glob("*/bootstrap.zip")))
        return resources

    return plan_example


# A mock provider accepts values that are not known yet where a real plan does not.
@pytest.mark.parametrize(
    ("example", "variables"),
    [
        ("attach", {"cluster_name": "web", "auto_scaling_group_name": "hosts"}),
        ("web-service", {}),
        ("jenkins", {"allowed_cidr": "203.0.113.0/24"}),
    ],
)
def test_a_first_plan_succeeds(plan_example, example, variables):
    resources = plan_example(example, **variables)
    # An account with a small Lambda quota refuses any reservation.
    assert {values.get("reserved_concurrent_executions", -1) for values in resources.values()} == {-1}


@pytest.mark.parametrize(("example", "groups"), [("spot-fallback", 2), ("consolidate", 1)])
def test_groups_whose_names_are_not_known_yet_each_get_a_hook(plan_example, aws, example, groups):
    subnets = json.dumps(aws.network()["SubnetIds"].split(","))
    resources = plan_example(example, subnet_ids=subnets)
    hooks = under(resources, "module.ballast.aws_autoscaling_lifecycle_hook.").values()
    assert ["autoscaling_group_name" in hook for hook in hooks] == [False] * groups


def test_no_group_takes_a_target_group_or_a_desired_capacity():
    forbidden = r"(?m)^\s*(target_group_arns|desired_capacity|traffic_source)\b|aws_autoscaling_\w*attachment"
    assert [path for path in ROOT.glob("*/*/*.tf") if re.search(forbidden, path.read_text())] == []
