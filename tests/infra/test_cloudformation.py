"""The templates as written: lint, the reference stack's interface, and the order of deletion."""

import re

import pytest

from support import MODES, REPOSITORY, run
from support.cloudformation import template

ATTACH, CLUSTER = template("attach"), template("cluster")
GROUP = CLUSTER["Resources"]["AutoScalingGroup"]

REFERENCE_PARAMETERS = {
    *("VpcModule", "AlertingModule", "BastionModule", "AlbModule", "KeyName", "InstanceName", "InstanceType"),
    *(f"{name}{n}" for name in ["ClientSgModule", "FileSystemModule", "IngressTcpPort"] for n in "123"),
    *("IAMUserSSHAccess", "SystemsManagerAccess", "SubnetReach", "LogsRetentionInDays", "UserData"),
    *("ManagedPolicyArns", "MinSize", "MaxSize", "DrainingTimeoutInSeconds", "StopContainerTimeoutInSeconds"),
    *("ContainerMaxCPU", "ContainerMaxMemory", "ContainerShortageThreshold", "ContainerExcessThreshold"),
}


def test_cfn_lint_finds_nothing():
    assert run("cfn-lint", *(REPOSITORY / "infra/cloudformation").glob("*.yaml")).strip() == ""


def test_every_parameter_of_the_reference_stack_is_kept():
    assert len(REFERENCE_PARAMETERS) == 30
    assert REFERENCE_PARAMETERS - set(CLUSTER["Parameters"]) == set()


def test_the_cluster_passes_every_setting_on_under_the_same_rules():
    passed = CLUSTER["Resources"]["Ballast"]["Properties"]["Parameters"]
    assert set(passed) == set(ATTACH["Parameters"]) - {"AutoScalingGroupNames", "AutoScalingGroupNamePrefix"}
    for name in set(passed) & set(CLUSTER["Parameters"]) - {"AlertTopicArn", "ScalingMode"}:
        assert passed[name] == {"Ref": name}
        assert CLUSTER["Parameters"][name] == ATTACH["Parameters"][name]
    # The cluster has no capacity provider for consolidate to work beside.
    assert CLUSTER["Parameters"]["ScalingMode"]["AllowedValues"] == MODES
    assert passed["ScalingMode"] == {"Ref": "ScalingMode"}


def test_the_drainer_outlives_the_hosts():
    hook = GROUP["Properties"]["LifecycleHookSpecificationList"][0]
    assert hook["NotificationTargetARN"] == {"Fn::GetAtt": ["Ballast", "Outputs.QueueArn"]}
    assert CLUSTER["Resources"]["Ballast"]["Properties"]["Parameters"]["CreateLifecycleHook"] == "false"
    assert ATTACH["Resources"]["Hook"]["DependsOn"] == "DrainMapping"


def test_the_groups_hook_follows_a_change_of_role():
    # CloudFormation updates this list in place, and deletes a replaced role only afterwards.
    hook = GROUP["Properties"]["LifecycleHookSpecificationList"][0]
    assert hook["RoleARN"] == {"Fn::GetAtt": ["Ballast", "Outputs.HookRoleArn"]}
    assert "RoleName" not in ATTACH["Resources"]["HookRole"]["Properties"], "a named role can't be replaced"


def test_updates_launch_before_they_terminate_and_keep_the_size():
    assert list(GROUP["UpdatePolicy"]) == ["AutoScalingInstanceRefresh"]
    assert GROUP["Properties"]["InstanceMaintenancePolicy"]["MinHealthyPercentage"] == 100
    assert "DesiredCapacity" not in GROUP["Properties"]


def test_a_failed_creation_keeps_the_hosts_log():
    assert CLUSTER["Resources"]["LogGroup"]["DeletionPolicy"] == "Retain"


def test_an_empty_group_waits_for_no_signal():
    assert CLUSTER["Parameters"]["MinSize"]["MinValue"] == 0
    assert GROUP["CreationPolicy"]["ResourceSignal"]["Count"] == {"Fn::If": ["StartsEmpty", 0, 1]}


def test_each_scaling_alarm_runs_its_own_policy():
    out = [("Shortage", "ScaleOut"), ("WaitingTasks", "ScaleOutForTasks")]
    for alarm, policy in [*out, ("Excess", "ScaleIn"), ("LargeExcess", "FasterScaleIn")]:
        assert CLUSTER["Resources"][f"{alarm}Alarm"]["Properties"]["AlarmActions"] == [{"Ref": f"{policy}Policy"}]


@pytest.mark.parametrize("name", ["RegistrationTimeoutInSeconds", "ReplaceDisconnectedAfterInSeconds"])
def test_a_time_to_replace_a_host_is_0_or_300_to_86400(name):
    pattern = re.compile(ATTACH["Parameters"][name]["AllowedPattern"])
    assert [n for n in range(-1000, 200_000) if pattern.fullmatch(str(n))] == [0, *range(300, 86_401)]
    assert not any(pattern.fullmatch(bad) for bad in ["", "900.5", "15m"])


def test_the_draining_timeout_is_auto_or_60_to_172800():
    parameter = ATTACH["Parameters"]["DrainingTimeoutInSeconds"]
    pattern = re.compile(parameter["AllowedPattern"])
    assert [n for n in range(-1000, 200_000) if pattern.fullmatch(str(n))] == [*range(60, 172_801)]
    assert parameter["Default"] == "auto"
    assert [text for text in ["auto", "", "auto60", "30m"] if pattern.fullmatch(text)] == ["auto"]


def test_mistyped_hours_are_refused_before_they_can_stop_the_scaler():
    pattern = ATTACH["Parameters"]["MoveTasksDuring"]["AllowedPattern"]
    good = ["", "Always", "never", "sun", "01:00-05:00 Etc/GMT+2", "Mon-Fri 20:00-06:00 + Sat-Sun Europe/Berlin"]
    bad = ["nights", "0 20 * * *", "Monday", "Mon,Tue", "20:00", "20-06", "25:00-06:00", "Europe/Berlin"]
    assert [text for text in good + bad if re.fullmatch(pattern, text)] == good
    variables = (REPOSITORY / "infra/terraform/modules/attach/variables.tf").read_text()
    assert f"(?i)^{pattern.removeprefix('(?i)')}$" in variables


def test_names_that_would_widen_a_policy_are_refused():
    for name in [
        "ClusterName",
        "AutoScalingGroupName",
        "AutoScalingGroupNames",
        "AutoScalingGroupNamePrefix",
        "Namespace",
    ]:
        pattern = ATTACH["Parameters"][name]["AllowedPattern"]
        assert re.fullmatch(pattern, "web-1")
        assert not any(re.fullmatch(pattern, bad) for bad in ["web*", "we?", "${aws:userid}", 'a"b'])


def test_a_list_has_up_to_ten_different_groups():
    pattern = re.compile(ATTACH["Parameters"]["AutoScalingGroupNames"]["AllowedPattern"])
    ten = ",".join("abcdefghij")
    assert all(pattern.fullmatch(good) for good in ["", "a", ten, "web,web-2,my-web"])
    assert not any(pattern.fullmatch(bad) for bad in [f"{ten},k", "a,a", "a,b,c,b,d", "a,", ",a", "a, b", "a,b*"])
