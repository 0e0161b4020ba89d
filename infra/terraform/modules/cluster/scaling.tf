# Scaling in alarms and dry-run modes. In direct mode the function sizes the group.

locals {
  scales_by_alarms = var.scaling_mode != "direct"

  # When a metric stops, an alarm goes on firing on its last values. So here a minute with no value
  # takes that of the minute before, as the newest may be late, and a second such minute is -1.
  spare_hosts = format("IF(%[1]s >= 0, %[1]s, %[1]s - DIFF(%[1]s))", "FILL(spare, -1)")

  excess_alarms = {
    excess = {
      description = "A host has been spare for 10 minutes, so the group removes one. This is normal, and needs no action."
      periods     = 10
      threshold   = 1
      actions     = aws_autoscaling_policy.scale_in[*].arn
    }
    large-excess = {
      description = "Three or more hosts have been spare for 5 minutes, so the group removes up to a third of them. This is normal, and needs no action."
      periods     = 5
      threshold   = 3
      actions     = aws_autoscaling_policy.scale_in_faster[*].arn
    }
  }
}

resource "aws_autoscaling_policy" "scale_out" {
  count = local.scales_by_alarms ? 1 : 0

  name                      = "scale-out"
  autoscaling_group_name    = aws_autoscaling_group.hosts.name
  policy_type               = "StepScaling"
  adjustment_type           = "PercentChangeInCapacity"
  min_adjustment_magnitude  = 1
  estimated_instance_warmup = 60 # From the launch hook's end to the scaler's next run.

  step_adjustment {
    metric_interval_upper_bound = 0
    scaling_adjustment          = 25
  }
}

# At least half of the hosts that waiting tasks need, and never more than they do.
resource "aws_autoscaling_policy" "scale_out_for_tasks" {
  count = local.scales_by_alarms ? 1 : 0

  name                      = "scale-out-for-tasks"
  autoscaling_group_name    = aws_autoscaling_group.hosts.name
  policy_type               = "StepScaling"
  adjustment_type           = "ChangeInCapacity"
  metric_aggregation_type   = "Minimum"
  estimated_instance_warmup = 60

  dynamic "step_adjustment" {
    for_each = [
      { from = 0, to = 1, hosts = 1 },
      { from = 1, to = 3, hosts = 2 },
      { from = 3, to = 7, hosts = 4 },
      { from = 7, to = 15, hosts = 8 },
      { from = 15, to = 31, hosts = 16 },
      { from = 31, to = null, hosts = 32 },
    ]

    content {
      metric_interval_lower_bound = step_adjustment.value.from
      metric_interval_upper_bound = step_adjustment.value.to
      scaling_adjustment          = step_adjustment.value.hosts
    }
  }
}

# A step policy has no cooldown: it would take another host before the metric shows the last.
resource "aws_autoscaling_policy" "scale_in" {
  count = local.scales_by_alarms ? 1 : 0

  name                   = "scale-in"
  autoscaling_group_name = aws_autoscaling_group.hosts.name
  policy_type            = "SimpleScaling"
  adjustment_type        = "ChangeInCapacity"
  scaling_adjustment     = -1
  cooldown               = 180
}

# It repeats each minute, on a metric that may miss its last two steps. Larger ones would remove hosts that are needed.
resource "aws_autoscaling_policy" "scale_in_faster" {
  count = local.scales_by_alarms ? 1 : 0

  name                      = "scale-in-faster"
  autoscaling_group_name    = aws_autoscaling_group.hosts.name
  policy_type               = "StepScaling"
  adjustment_type           = "ChangeInCapacity"
  metric_aggregation_type   = "Minimum"
  estimated_instance_warmup = 60

  dynamic "step_adjustment" {
    for_each = [
      { from = 0, to = 5, hosts = -1 },
      { from = 5, to = 15, hosts = -2 },
      { from = 15, to = 35, hosts = -4 },
      { from = 35, to = 75, hosts = -8 },
      { from = 75, to = null, hosts = -16 },
    ]

    content {
      metric_interval_lower_bound = step_adjustment.value.from
      metric_interval_upper_bound = step_adjustment.value.to
      scaling_adjustment          = step_adjustment.value.hosts
    }
  }
}

resource "aws_cloudwatch_metric_alarm" "shortage" {
  count = local.scales_by_alarms ? 1 : 0

  alarm_name          = "${var.name}-shortage"
  alarm_description   = "The cluster has little free room, so the group adds hosts. This is normal, and needs no action. See Ballast's docs/runbook.md."
  namespace           = var.name
  metric_name         = "SchedulableContainers"
  dimensions          = { ClusterName = aws_ecs_cluster.this.name }
  statistic           = "Minimum"
  period              = 60
  evaluation_periods  = 1
  comparison_operator = "LessThanOrEqualToThreshold"
  threshold           = var.container_shortage_threshold
  treat_missing_data  = "notBreaching"
  alarm_actions       = aws_autoscaling_policy.scale_out[*].arn
  tags                = var.tags
}

# While the shortage alarm is on, its policy sets the pace.
resource "aws_cloudwatch_metric_alarm" "waiting_tasks" {
  count = local.scales_by_alarms ? 1 : 0

  alarm_name          = "${var.name}-waiting-tasks"
  alarm_description   = "Tasks wait that a new host would hold, so the group adds hosts. This is normal, and needs no action. See Ballast's docs/runbook.md."
  evaluation_periods  = 2
  comparison_operator = "GreaterThanOrEqualToThreshold"
  threshold           = 1
  treat_missing_data  = "notBreaching"
  alarm_actions       = aws_autoscaling_policy.scale_out_for_tasks[*].arn
  tags                = var.tags

  metric_query {
    id          = "hosts"
    expression  = "IF(free > ${var.container_shortage_threshold}, needed, 0)"
    return_data = true
  }

  dynamic "metric_query" {
    for_each = { needed = "HostsNeeded", free = "SchedulableContainers" }

    content {
      id          = metric_query.key
      return_data = false

      metric {
        namespace   = var.name
        metric_name = metric_query.value
        dimensions  = { ClusterName = aws_ecs_cluster.this.name }
        period      = 60
        stat        = "Minimum"
      }
    }
  }
}

resource "aws_cloudwatch_metric_alarm" "excess" {
  for_each = { for key, alarm in local.excess_alarms : key => alarm if local.scales_by_alarms }

  alarm_name          = "${var.name}-${each.key}"
  alarm_description   = "${each.value.description} See Ballast's docs/runbook.md."
  evaluation_periods  = each.value.periods
  comparison_operator = "GreaterThanOrEqualToThreshold"
  threshold           = each.value.threshold
  treat_missing_data  = "notBreaching"
  alarm_actions       = each.value.actions
  tags                = var.tags

  metric_query {
    id          = "hosts"
    expression  = local.spare_hosts
    return_data = true
  }

  metric_query {
    id          = "spare"
    return_data = false

    metric {
      namespace   = var.name
      metric_name = "SpareHosts"
      dimensions  = { ClusterName = aws_ecs_cluster.this.name }
      period      = 60
      stat        = "Minimum"
    }
  }
}

moved {
  from = aws_cloudwatch_metric_alarm.scaling["shortage"]
  to   = aws_cloudwatch_metric_alarm.shortage[0]
}

moved {
  from = aws_cloudwatch_metric_alarm.scaling["excess"]
  to   = aws_cloudwatch_metric_alarm.excess["excess"]
}
