locals {
  # A condition, not an ARN pattern: older ARNs don't hold the cluster's name.
  in_cluster = { Resource = "*", Condition = { ArnEquals = { "ecs:cluster" = local.cluster_arn } } }

  # This action has no ecs:cluster key, so the condition would deny it.
  list_hosts = { Action = ["ecs:ListContainerInstances"], Resource = local.cluster_arn }

  write_logs = {
    for key, group in aws_cloudwatch_log_group.function : key => {
      Action   = ["logs:CreateLogStream", "logs:PutLogEvents"]
      Resource = format(local.arn, "logs", "log-group:${group.name}:*")
    }
  }

  drain_statements = [
    local.write_logs.drain,
    local.list_hosts,
    {
      Action   = ["sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ReceiveMessage", "sqs:SendMessage"]
      Resource = local.queue_arn
    },
    merge(local.in_cluster, {
      Action = [
        "ecs:DeleteAttributes",
        "ecs:DescribeContainerInstances",
        "ecs:DescribeServices",
        "ecs:DescribeTasks",
        "ecs:GetTaskProtection",
        "ecs:ListTasks",
        "ecs:PutAttributes",
        "ecs:StopTask",
        "ecs:UpdateContainerInstancesState",
      ]
    }),
    # IAM can't narrow these.
    { Action = ["autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeLifecycleHooks"], Resource = "*" },
  ]

  release_hosts  = ["autoscaling:CompleteLifecycleAction", "autoscaling:RecordLifecycleActionHeartbeat"]
  write_with_key = [for key in var.kms_key_arn[*] : { Action = ["kms:Decrypt", "kms:GenerateDataKey"], Resource = key }]

  count_statements = [
    local.write_logs.capacity,
    local.list_hosts,
    {
      Action    = ["cloudwatch:PutMetricData"]
      Resource  = "*"
      Condition = { StringEquals = { "cloudwatch:namespace" = local.namespace } }
    },
    # The two writes take back hosts that were retiring when the mode was changed.
    merge(local.in_cluster, {
      Action = [
        "ecs:DeleteAttributes",
        "ecs:DescribeContainerInstances",
        "ecs:DescribeServices",
        "ecs:DescribeTasks",
        "ecs:ListServices",
        "ecs:ListTasks",
        "ecs:UpdateContainerInstancesState",
      ]
    }),
    # IAM can't narrow these.
    {
      Action = [
        "autoscaling:DescribeAutoScalingGroups",
        "autoscaling:DescribeLifecycleHooks",
        "autoscaling:DescribePolicies",
        "cloudwatch:GetMetricData",
        "ec2:DescribeInstanceTypes",
        "ec2:DescribeLaunchTemplateVersions",
        "ec2:DescribeSubnets",
        "ecs:DescribeCapacityProviders",
        "ecs:DescribeTaskDefinition",
      ]
      Resource = "*"
    },
    # These two check that the hook's notices can reach the queue.
    { Action = ["sqs:GetQueueAttributes"], Resource = local.queue_arn },
    { Action = ["iam:SimulatePrincipalPolicy"], Resource = local.role_arns.hook },
  ]

  plan_statements = [
    merge(local.in_cluster, { Action = ["ecs:GetTaskProtection"] }),
    {
      Action   = ["autoscaling:DescribeInstanceRefreshes", "autoscaling:DescribeScalingActivities"]
      Resource = "*"
    },
    { Action = ["dynamodb:GetItem", "dynamodb:PutItem"], Resource = local.table_arn },
  ]

  retire_statements = [
    merge(local.in_cluster, { Action = ["ecs:PutAttributes"] }),
    { Action = ["autoscaling:TerminateInstanceInAutoScalingGroup"], Resource = local.group_arns },
  ]

  # A group may depend on these, so they must not refer to one.
  statements = {
    hook = concat([{ Action = ["sqs:GetQueueUrl", "sqs:SendMessage"], Resource = local.queue_arn }], local.write_with_key)
    drain = concat(
      local.drain_statements,
      local.write_with_key,
      [for prefix in var.auto_scaling_group_name_prefix[*] : { Action = local.release_hosts, Resource = "${local.group_arn}${prefix}*" }],
    )
  }

  statements_on_groups = {
    drain = [{ Action = local.release_hosts, Resource = local.group_arns }]
    capacity = concat(
      local.count_statements,
      [for statement in local.plan_statements : statement if local.plans],
      [for statement in local.retire_statements : statement if local.acts],
      local.direct ? [{ Action = ["autoscaling:SetDesiredCapacity"], Resource = local.group_arns }] : [],
      [for key in var.kms_key_arn[*] : { Action = ["kms:Decrypt"], Resource = key } if local.plans],
    )
  }

  services  = { hook = "autoscaling", drain = "lambda", capacity = "lambda" }
  own_roles = setsubtract(keys(local.services), keys(var.role_arns))
  role_arns = merge(
    { for key, role in aws_iam_role.this : key => "arn:${local.partition}:iam::${local.account}:role${role.path}${role.name}" },
    var.role_arns,
  )
}

resource "aws_iam_role" "this" {
  for_each = local.own_roles

  name                 = "${var.name}-${local.region}-${each.key}" # roles are global
  path                 = var.role_path
  permissions_boundary = var.permissions_boundary_arn
  tags                 = var.tags
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Principal = { Service = "${local.services[each.key]}.amazonaws.com" }, Action = "sts:AssumeRole" }]
  })
}

resource "aws_iam_role_policy" "this" {
  for_each = setintersection(local.own_roles, ["hook", "drain"])

  name = each.key
  role = aws_iam_role.this[each.key].name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [for statement in local.statements[each.key] : merge({ Effect = "Allow" }, statement)]
  })

  # A role that is replaced under the same name has lost its policies.
  lifecycle {
    replace_triggered_by = [aws_iam_role.this[each.key].unique_id]
  }
}

resource "aws_iam_role_policy" "on_groups" {
  for_each = setintersection(local.own_roles, ["drain", "capacity"])

  name = each.key == "drain" ? "drain-groups" : each.key
  role = aws_iam_role.this[each.key].name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [for statement in local.statements_on_groups[each.key] : merge({ Effect = "Allow" }, statement)]
  })

  lifecycle {
    replace_triggered_by = [aws_iam_role.this[each.key].unique_id]
  }
}
