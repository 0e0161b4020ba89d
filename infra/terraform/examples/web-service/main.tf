# A web service on dynamic host ports behind a load balancer. A new host image or instance type
# starts an instance refresh, and Ballast drains each old host before it ends.

data "aws_region" "current" {}

module "vpc" {
  source = "../../modules/public-vpc"

  name         = var.name
  allowed_cidr = "0.0.0.0/0"
}

module "cluster" {
  source = "../../modules/cluster"

  name                   = var.name
  vpc_id                 = module.vpc.vpc_id
  subnet_ids             = module.vpc.subnet_ids
  alb_security_group_ids = [module.vpc.alb_security_group_id]
  instance_type          = var.instance_type
  max_size               = 10

  scaling_mode        = "direct"
  reserve_concurrency = var.reserve_concurrency
  zip_directory       = var.zip_directory

  # Pause for five minutes at the halfway point.
  instance_refresh = { checkpoint_percentages = [50, 100], checkpoint_delay = 300 }
}

resource "aws_ecs_task_definition" "web" {
  family       = var.name
  network_mode = "bridge"

  container_definitions = jsonencode([{
    name         = "web"
    image        = var.image
    cpu          = 256
    memory       = 256
    portMappings = [{ containerPort = 80, hostPort = 0 }]
    logConfiguration = {
      logDriver = "awslogs"
      options = {
        awslogs-group         = module.cluster.log_group
        awslogs-region        = data.aws_region.current.region
        awslogs-stream-prefix = "tasks"
      }
    }
  }])
}

resource "aws_ecs_service" "web" {
  name            = var.name
  cluster         = module.cluster.arn
  launch_type     = "EC2"
  task_definition = aws_ecs_task_definition.web.arn
  desired_count   = var.task_count

  # A drain starts each replacement before it stops the old task.
  deployment_minimum_healthy_percent = 100
  deployment_maximum_percent         = 200

  # This is the target group's only attachment. Attached to the Auto Scaling group too, it would
  # get every host on port 80, where nothing listens, and those targets would stay unhealthy.
  load_balancer {
    target_group_arn = module.vpc.target_group_arn
    container_name   = "web"
    container_port   = 80
  }

  ordered_placement_strategy {
    type  = "spread"
    field = "attribute:ecs.availability-zone"
  }

  ordered_placement_strategy {
    type  = "binpack"
    field = "cpu"
  }
}
