"""Fills the gaps in moto that the templates and the provider fall into."""

import json
from typing import Any

from moto.autoscaling.models import AutoScalingBackend
from moto.autoscaling.responses import AutoScalingResponse
from moto.awslambda import urls as lambda_urls
from moto.cloudformation import parsing
from moto.cloudformation.models import Stack
from moto.ecs.models import Service
from moto.sqs.models import Queue, SQSBackend

refreshes: list[str] = []
"""The groups for which an instance refresh was started."""

_clean_json, _init_service = parsing.clean_json, Service.__init__
_set_attributes, _get_attributes = Queue._set_attributes, SQSBackend.get_queue_attributes
_delete_group, _put_hook = AutoScalingBackend.delete_auto_scaling_group, AutoScalingResponse.put_lifecycle_hook


def _nested_output(stack: Any, attribute: str) -> Any:
    return stack.output_map[attribute.removeprefix("Outputs.")].value


def _without_no_value(value: Any, resources: Any) -> Any:
    cleaned = _clean_json(value, resources)
    return [item for item in cleaned if item is not None] if isinstance(value, list) else cleaned


def _service(service: Any, *arguments: Any, **keywords: Any) -> None:
    _init_service(service, *arguments, **keywords)
    service.network_configuration = service.network_configuration or None


def _keep_policy(queue: Any, attributes: dict[str, Any], *arguments: Any) -> None:
    kept = {"Policy": queue.policy} if hasattr(queue, "_policy_json") and queue.policy else {}
    _set_attributes(queue, kept | attributes, *arguments)


def _compact_redrive(backend: Any, *arguments: Any) -> dict[str, Any]:
    attributes = _get_attributes(backend, *arguments)
    if attributes.get("RedrivePolicy"):
        attributes["RedrivePolicy"] = json.dumps(json.loads(attributes["RedrivePolicy"]), separators=(",", ":"))
    return attributes


def _recursion_config(request: Any, url: str, headers: Any) -> Any:
    return 200, {}, '{"RecursiveLoop": "Allow"}'


def _start_refresh(response: Any) -> str:
    refreshes.append(response._get_param("AutoScalingGroupName"))
    result = "<StartInstanceRefreshResult><InstanceRefreshId>1</InstanceRefreshId></StartInstanceRefreshResult>"
    return f"<StartInstanceRefreshResponse>{result}</StartInstanceRefreshResponse>"


def _no_refreshes(response: Any) -> str:
    return "<DescribeInstanceRefreshesResponse><DescribeInstanceRefreshesResult/></DescribeInstanceRefreshesResponse>"


def _delete_group_and_hooks(backend: Any, name: str) -> None:
    _delete_group(backend, name)
    for hook in backend.describe_lifecycle_hooks(name):
        backend.delete_lifecycle_hook(name, hook.name)


def _put_whole_hook(response: Any) -> Any:
    result, given = _put_hook(response), response._get_param
    [hook] = response.autoscaling_backend.describe_lifecycle_hooks(
        given("AutoScalingGroupName"), [given("LifecycleHookName")]
    )
    for field in ["DefaultResult", "HeartbeatTimeout", "NotificationMetadata", "NotificationTargetARN", "RoleARN"]:
        setattr(hook, field, given(field))
    return result


def fill() -> None:
    gaps: list[tuple[Any, str, Any]] = [
        # It creates nested stacks but can't read their outputs.
        (Stack, "has_cfn_attr", staticmethod(lambda name: name.startswith("Outputs."))),
        (Stack, "get_cfn_attribute", _nested_output),
        # CloudFormation drops AWS::NoValue from a list.
        (parsing, "clean_json", _without_no_value),
        # The provider crashes on an empty network configuration.
        (Service, "__init__", _service),
        # Its spaces make each apply update the queue, and an update erases the queue's policy.
        (SQSBackend, "get_queue_attributes", _compact_redrive),
        (Queue, "_set_attributes", _keep_policy),
        (AutoScalingResponse, "start_instance_refresh", _start_refresh),
        (AutoScalingResponse, "describe_instance_refreshes", _no_refreshes),
        # A deleted group's hooks stay, so a new group of the same name would seem to have them.
        (AutoScalingBackend, "delete_auto_scaling_group", _delete_group_and_hooks),
        # It forgets most of a hook, so every apply would put the hook again, and restore a lost one.
        (AutoScalingResponse, "put_lifecycle_hook", _put_whole_hook),
    ]
    for owner, name, value in gaps:
        setattr(owner, name, value)
    lambda_urls.url_paths[r"{0}/2024-08-31/functions/(?P<name>[\w-]+)/recursion-config$"] = _recursion_config
