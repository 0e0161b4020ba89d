"""The templates, packaged and deployed to moto."""

import base64
import io
import json
import zipfile

import pytest
from moto.events.models import EventPattern

from support import ACCOUNT, MODES, REGION
from support.policies import actions, from_stack

ALARM = "AWS::CloudWatch::Alarm"
TOPIC = f"arn:aws:sns:{REGION}:{ACCOUNT}:alerts"
QUEUE = f"arn:aws:sqs:{REGION}:{ACCOUNT}:demo-lifecycle-hook"
TABLE = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/demo-state"


def test_attach_wires_both_functions_and_changes_no_capacity(aws):
    stack = aws.deploy("attach", ClusterName="web", AutoScalingGroupName="hosts", Runtime="provided.al2")

    for key, binary in [("DrainFunction", "drain-instance"), ("CapacityFunction", "schedulable-containers")]:
        function = stack[key]
        code = aws.client("s3").get_object(Bucket="artifacts", Key=function["Code"]["S3Key"])["Body"].read()
        assert zipfile.ZipFile(io.BytesIO(code)).read("bootstrap").decode() == binary
        assert (function["Runtime"], function["Architectures"]) == ("provided.al2", ["x86_64"])
        expected = {"CLUSTER": "web", "NAMESPACE": "demo"}
        assert expected.items() <= function["Environment"]["Variables"].items()

    mappings = aws.client("lambda").list_event_source_mappings()["EventSourceMappings"]
    assert [mapping["EventSourceArn"] for mapping in mappings] == [QUEUE]
    hook = stack["Hook"]
    assert (hook["AutoScalingGroupName"], hook["NotificationTargetARN"]) == ("hosts", QUEUE)
    assert hook["LifecycleHookName"] == stack["DrainFunction"]["Environment"]["Variables"]["LIFECYCLE_HOOK"]
    assert hook["LifecycleHookName"] == stack["CapacityFunction"]["Environment"]["Variables"]["REQUIRED_HOOK"]
    assert_covers_the_longest_drain(hook)
    granted = {action for statement in stack.statements("CapacityRole") for action in actions(statement)}
    assert not granted & {"autoscaling:SetDesiredCapacity", "autoscaling:TerminateInstanceInAutoScalingGroup"}
    assert not stack.of_type("AWS::AutoScaling::ScalingPolicy")
    assert {key: alarm["AlarmActions"] for key, alarm in stack.of_type(ALARM).items()} == {
        "MetricMissingAlarm": [],
        "TasksCutAlarm": [],
        "DeadlinesHitAlarm": [],
        "TasksStoppedAlarm": [],
        "LongDrainAlarm": [],
        "TasksWithoutRoomAlarm": [],
        "HooksMissingAlarm": [],
        "GroupsBlockedAlarm": [],
        "HostsStuckAlarm": [],
        "DeadLettersAlarm": [],
    }

    aws.cli("cloudformation", "delete-stack", "--stack-name", "demo")
    assert aws.client("lambda").list_functions()["Functions"] == []


def assert_covers_the_longest_drain(hook):
    assert hook["LifecycleTransition"] == "autoscaling:EC2_INSTANCE_TERMINATING"
    assert hook["DefaultResult"] == "CONTINUE"
    assert 100 * hook["HeartbeatTimeout"] >= 48 * 3600


def test_a_drain_chain_is_neither_cut_nor_throttled(stacks):
    stack = stacks["alarms"]
    function, mapping = stack["DrainFunction"], stack["DrainMapping"]
    assert function["RecursiveLoop"] == "Allow"
    assert function["Environment"]["Variables"]["RECURSIVE_LOOP"] == "allow"
    assert "ReservedConcurrentExecutions" not in function
    assert mapping["ScalingConfig"] == {"MaximumConcurrency": 5}
    assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    assert stack["Queue"]["VisibilityTimeout"] >= 6 * function["Timeout"]
    assert all(queue["SqsManagedSseEnabled"] for queue in stack.of_type("AWS::SQS::Queue").values())
    assert_covers_the_longest_drain(stack["AutoScalingGroup"]["LifecycleHookSpecificationList"][0])


def test_only_the_spot_rule_may_write_to_the_queue(stacks):
    [statement] = [s for s in stacks["alarms"]["QueuePolicy"]["PolicyDocument"]["Statement"] if s["Effect"] == "Allow"]
    assert "SpotRule" in statement["Condition"]["ArnEquals"]["aws:SourceArn"]
    assert stacks["alarms"]["SpotRule"]["Targets"][0]["Arn"] == statement["Resource"] == QUEUE


@pytest.mark.parametrize("mode", MODES)
def test_each_mode_gets_only_its_own_parts(stacks, mode):
    stack, direct = stacks[mode], mode == "direct"
    assert len(stack.of_type("AWS::AutoScaling::ScalingPolicy")) == (0 if direct else 4)
    assert ("PlacementFailureRule" in stack.types) == direct
    assert {"TasksWithoutRoomAlarm", "GroupsBlockedAlarm", "HostsStuckAlarm"} <= set(stack.types)
    assert stack["CapacityFunction"].get("ReservedConcurrentExecutions") == (1 if direct else None)
    assert stack["CapacityInvokeConfig"]["MaximumRetryAttempts"] == 0


@pytest.mark.parametrize("mode", MODES)
def test_only_the_modes_that_plan_get_the_table(stacks, mode):
    stack, plans = stacks[mode], mode != "alarms"
    assert ("StateTable" in stack.types) == plans
    assert stack["CapacityFunction"]["Environment"]["Variables"]["STATE_TABLE"] == ("demo-state" if plans else "")
    granted = [
        (role, action, statement["Resource"])
        for role, statements in from_stack(stack).items()
        for statement in statements
        for action in actions(statement)
        if action.startswith("dynamodb:")
    ]
    expected = [("schedulable-containers", f"dynamodb:{action}", TABLE) for action in ["GetItem", "PutItem"]]
    assert granted == (expected if plans else [])


def test_the_table_takes_the_record_and_goes_with_the_stack(aws):
    aws.deploy("attach", ClusterName="web", AutoScalingGroupName="hosts", Name="prefix", ScalingMode="dry-run")
    dynamodb, key = aws.client("dynamodb"), {"id": {"S": "web"}}
    dynamodb.put_item(TableName="prefix-state", Item=key)
    assert dynamodb.get_item(TableName="prefix-state", Key=key)["Item"] == key

    aws.cli("cloudformation", "delete-stack", "--stack-name", "demo")
    assert dynamodb.list_tables()["TableNames"] == []


def test_the_settings_that_replace_hosts_reach_the_scaler(stacks, aws):
    def times(stack):
        variables = stack["CapacityFunction"]["Environment"]["Variables"]
        names = ["REGISTRATION_TIMEOUT", "REPLACE_DISCONNECTED_AFTER", "MAX_HOST_AGE", "REPLACE_OUTDATED_HOSTS"]
        return tuple(variables[name] for name in names)

    assert times(stacks["direct"]) == ("900", "0", "0", "false")
    settings = {"RegistrationTimeoutInSeconds": "0", "ReplaceDisconnectedAfterInSeconds": "600"}
    settings |= {"MaxHostAgeInSeconds": "86400", "ReplaceOutdatedHosts": "true", "ScalingMode": "direct"}
    assert times(aws.deploy("cluster", **settings, **aws.network())) == ("0", "600", "86400", "true")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("metric", ["LaunchesFailing", "SickHosts"])
def test_ten_minutes_of_trouble_with_hosts_alarm_in_the_modes_that_plan(stacks, mode, metric):
    expected = {"Namespace": "demo", "Dimensions": [{"Name": "ClusterName", "Value": "demo"}], "AlarmActions": [TOPIC]}
    expected |= {"Statistic": "Minimum", "Period": 60, "EvaluationPeriods": 10}
    expected |= {"ComparisonOperator": "GreaterThanThreshold", "Threshold": 0}
    alarms = [alarm for alarm in stacks[mode].of_type(ALARM).values() if alarm.get("MetricName") == metric]
    assert [{key: alarm[key] for key in expected} for alarm in alarms] == ([] if mode == "alarms" else [expected])

    widgets = json.loads(stacks[mode]["Dashboard"]["DashboardBody"])["widgets"]
    graphed = [line for widget in widgets for line in widget["properties"].get("metrics", [])]
    assert ["demo", metric, "ClusterName", "demo", {"stat": "Maximum"}] in graphed


def test_hosts_that_are_stuck_for_three_hours_alarm(stacks):
    alarm = stacks["consolidate"]["HostsStuckAlarm"]
    assert (alarm["MetricName"], alarm["Statistic"], alarm["Threshold"]) == ("HostsStuck", "Minimum", 0)
    assert alarm["Period"] * alarm["EvaluationPeriods"] == 3 * 3600


def test_the_reservation_can_be_turned_off(aws):
    settings = {"ScalingMode": "direct", "ReserveConcurrency": "false", "AlertTopicArn": TOPIC}
    stack = aws.deploy("attach", ClusterName="web", AutoScalingGroupName="hosts", **settings)
    assert "ReservedConcurrentExecutions" not in stack["CapacityFunction"]
    assert "CapacityThrottlesAlarm" in stack.types


def test_the_reference_stacks_thirteen_alarms_are_kept(stacks):
    fields = ["Namespace", "MetricName", "Statistic", "Period", "EvaluationPeriods", "Threshold"]
    alarms = stacks["alarms"].of_type(ALARM)
    # Its scale-in alarm has become two, on spare hosts, and a third is on the hosts that tasks need.
    del alarms["ExcessAlarm"], alarms["LargeExcessAlarm"], alarms["WaitingTasksAlarm"]
    found = sorted(tuple(alarm[field] for field in fields) for alarm in alarms.values())
    reference = [
        ("demo", "SchedulableContainers", "Minimum", 60, 1, 2),
        ("AWS/EC2", "CPUUtilization", "Average", 600, 1, 80),
        *(("AWS/ECS", f"{resource}Reservation", "Average", 600, 1, 90) for resource in ["CPU", "Memory"]),
        *(("AWS/ECS", f"{resource}Utilization", "Average", 600, 1, 80) for resource in ["CPU", "Memory"]),
        ("AWS/SQS", "ApproximateAgeOfOldestMessage", "Maximum", 60, 1, 600),
        ("AWS/SQS", "ApproximateNumberOfMessagesVisible", "Sum", 60, 1, 0),
        ("AWS/Events", "FailedInvocations", "Sum", 60, 1, 0),
        *(("AWS/Lambda", metric, "Sum", 60, 1, 0) for metric in ["Errors", "Errors", "Throttles"]),
    ]
    added = [
        ("demo", "SchedulableContainers", "SampleCount", 60, 5, 1),
        *(("demo", metric, "Sum", 300, 1, 0) for metric in ["TasksCut", "DeadlinesHit", "TasksForced", "LongDrains"]),
        *(("demo", metric, "Minimum", 60, 10, 0) for metric in ["HooksMissing", "GroupsBlocked"]),
        ("demo", "TasksWithoutRoom", "Minimum", 60, 15, 0),
        ("demo", "HostsStuck", "Minimum", 300, 36, 0),
        ("AWS/Events", "TriggeredRules", "Sum", 300, 1, 0),
    ]
    assert found == sorted(reference + added)
    assert stacks["alarms"]["MetricMissingAlarm"]["TreatMissingData"] == "breaching"


@pytest.mark.parametrize(
    ("group", "outcome", "matches"),
    [("demo-hosts", "Failed", True), ("demo-hosts", "Succeeded", False), ("other", "Failed", False)],
)
def test_a_failed_refresh_alarms(stacks, group, outcome, matches):
    stack = stacks["alarms"]
    event = {"source": "aws.autoscaling", "detail-type": f"EC2 Auto Scaling Instance Refresh {outcome}"}
    pattern = EventPattern.load(json.dumps(stack["RefreshFailedRule"]["EventPattern"]))
    assert pattern.matches_event(event | {"detail": {"AutoScalingGroupName": group}}) == matches
    assert "RefreshFailedRule" in stack["RefreshFailedAlarm"]["Dimensions"][0]["Value"]


def test_every_rule_has_a_target_that_it_may_reach(stacks):
    # AWS doesn't say that a rule without one publishes TriggeredRules, which an alarm counts.
    stack = stacks["direct"]
    invokers = [permission["SourceArn"] for permission in stack.of_type("AWS::Lambda::Permission").values()]
    for key, rule in stack.of_type("AWS::Events::Rule").items():
        [target] = rule["Targets"]
        assert target["Arn"] == QUEUE or any(key in arn for arn in invokers), key


@pytest.mark.parametrize("mode", ["alarms", "dry-run"])
def test_scale_in_follows_spare_hosts_and_stops_when_the_metric_does(stacks, mode):
    stack = stacks[mode]
    assert len(stack.of_type("AWS::AutoScaling::ScalingPolicy")) == 4
    for alarm in [stack["ExcessAlarm"], stack["LargeExcessAlarm"]]:
        result, source = alarm["Metrics"]
        assert source["MetricStat"]["Metric"]["MetricName"] == "SpareHosts"

        def value(before, now, expression=result["Expression"], name=source["Id"]):
            """The expression in one minute. Each value is None if none was published."""
            before, now = (-1 if spare is None else spare for spare in (before, now))
            functions = {"IF": lambda test, yes, no: yes if test else no, "DIFF": lambda filled: filled - before}
            return eval(expression.replace(f"FILL({name}, -1)", str(now)), functions)

        assert [value(4, 5), value(5, 0), value(None, 5), value(5, None), value(None, None)] == [5, 0, 5, 5, -1]


def test_hosts_are_closed_by_default(stacks):
    stack = stacks["alarms"]
    host = stack["LaunchTemplate"]["LaunchTemplateData"]
    assert not stack.of_type("AWS::EC2::SecurityGroupIngress")
    assert "SecurityGroupIngress" not in stack["SecurityGroup"]
    assert host["MetadataOptions"]["HttpTokens"] == "required"
    assert host["BlockDeviceMappings"][0]["Ebs"]["Encrypted"] is True
    assert host["ImageId"].startswith("ami-")


def test_every_module_import_and_host_setting_takes_effect(aws):
    network = aws.network()
    ec2 = aws.client("ec2")
    groups = {
        name: ec2.create_security_group(GroupName=name, Description=name, VpcId=network["VpcId"])["GroupId"]
        for name in ["alb", "bastion", "client1", "client2", "client3"]
    }
    document = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}]}
    policies = [
        aws.client("iam").create_policy(PolicyName=name, PolicyDocument=json.dumps(document))["Policy"]["Arn"]
        for name in "ab"
    ]
    aws.export(
        {"vpc-Id": network["VpcId"], "vpc-SubnetIdsPrivate": network["SubnetIds"], "alerting-Arn": TOPIC}
        | {f"{name}-SecurityGroupId": group for name, group in groups.items()}
        | {f"efs{n}-Id": f"fs-{n}" for n in "123"}
    )
    script = "echo 'it works' \"${HOME}\""
    stack = aws.create(
        "cluster",
        {"VpcModule": "vpc", "SubnetReach": "Private", "AlertingModule": "alerting"}
        | {"AlbModule": "alb", "BastionModule": "bastion", "SshCidr": "203.0.113.0/24"}
        | {f"ClientSgModule{n}": f"client{n}" for n in "123"}
        | {f"FileSystemModule{n}": f"efs{n}" for n in "123"}
        | {f"IngressTcpPort{n}": f"808{n}" for n in "123"}
        | {"KeyName": "key", "InstanceName": "worker", "IAMUserSSHAccess": "true", "SystemsManagerAccess": "false"}
        | {"ManagedPolicyArns": ",".join(policies), "UserData": script, "MinSize": "0"},
    )

    rules = stack.of_type("AWS::EC2::SecurityGroupIngress").values()
    assert {(int(r["FromPort"]), int(r["ToPort"]), r.get("CidrIp") or r["SourceSecurityGroupId"]) for r in rules} == {
        (0, 65535, groups["alb"]),
        (22, 22, groups["bastion"]),
        (22, 22, "203.0.113.0/24"),
        *((port, port, "0.0.0.0/0") for port in [8081, 8082, 8083]),
    }
    host, group = stack["LaunchTemplate"]["LaunchTemplateData"], stack["AutoScalingGroup"]
    assert host["KeyName"] == "key"
    assert host["NetworkInterfaces"][0]["AssociatePublicIpAddress"] is False
    assert host["NetworkInterfaces"][0]["Groups"][1:] == [groups[f"client{n}"] for n in "123"]
    assert {
        "FILE_SYSTEMS='/mnt/efs1=fs-1 /mnt/efs2=fs-2 /mnt/efs3=fs-3'",
        "INSTANCE_CONNECT='true'",
        "SYSTEMS_MANAGER='false'",
        f"USER_SCRIPT_BASE64='{base64.b64encode(script.encode()).decode()}'",
    } <= set(base64.b64decode(host["UserData"]).decode().splitlines())
    assert stack["HostRole"]["ManagedPolicyArns"] == policies
    assert "SystemsManagerPolicy" not in stack.types
    assert group["VPCZoneIdentifier"] == network["SubnetIds"].split(",")
    assert group["Tags"][0]["Value"] == "worker"
    assert group["NotificationConfigurations"][0]["TopicARN"] == TOPIC
    assert sum(alarm["AlarmActions"] == [TOPIC] for alarm in stack.of_type(ALARM).values()) == 21

    cloudformation = aws.client("cloudformation")
    outputs = cloudformation.describe_stacks(StackName="demo")["Stacks"][0]["Outputs"]
    expected = {"ModuleId": "ecs-cluster-ec2", "ModuleVersion": "1.0.0", "StackName": "demo", "Name": "demo"}
    assert expected.items() <= {output["OutputKey"]: output["OutputValue"] for output in outputs}.items()
    exports = {export["Name"] for export in cloudformation.list_exports()["Exports"]}
    assert {f"demo-{name}" for name in ["Arn", "Name", "SecurityGroupId", "LogGroup"]} <= exports


@pytest.mark.parametrize("name", ["attach", "cluster"])
def test_a_packaged_template_deploys_without_a_bucket(aws, name):
    # Real buckets have longer names and addresses, which the template holds up to three times.
    assert (aws.checkout / aws.package(name)).stat().st_size <= 51_200 - 300
