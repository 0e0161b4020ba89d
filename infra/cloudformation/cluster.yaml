AWSTemplateFormatVersion: '2010-09-09'
Description: An ECS cluster on its own Auto Scaling group, sized and drained by Ballast.

Metadata:
  cfn-lint:
    config:
      # W3002: local paths, which `aws cloudformation package` replaces.
      # W1030: empty defaults, which the rule and the conditions keep from being used.
      ignore_checks: [W1030, W3002]

Parameters:
  VpcModule:
    Description: The stack name of a cfn-modules vpc. Give this, or VpcId and SubnetIds.
    Type: String
    Default: ''
  VpcId:
    Description: The VPC, when there is no VpcModule.
    Type: String
    Default: ''
    AllowedPattern: (vpc-[0-9a-f]+)?
  SubnetIds:
    Description: Comma-separated subnets for the hosts, when there is no VpcModule.
    Type: String
    Default: ''
    AllowedPattern: (subnet-[0-9a-f]+(,subnet-[0-9a-f]+)*)?
  SubnetReach:
    Description: Public gives hosts a public address. Also chooses among the VpcModule's subnets.
    Type: String
    Default: Public
    AllowedValues: [Public, Private]
  AlertingModule:
    Description: The stack name of a cfn-modules alerting. Takes precedence over AlertTopicArn.
    Type: String
    Default: ''
  BastionModule:
    Description: The stack name of a cfn-modules ssh-bastion, which may reach port 22.
    Type: String
    Default: ''
  AlbModule:
    Description: The stack name of a cfn-modules alb, which may reach every TCP port.
    Type: String
    Default: ''
  ClientSgModule1:
    Description: The stack name of a cfn-modules client-sg, which hosts join.
    Type: String
    Default: ''
  ClientSgModule2:
    Description: As ClientSgModule1.
    Type: String
    Default: ''
  ClientSgModule3:
    Description: As ClientSgModule1.
    Type: String
    Default: ''
  FileSystemModule1:
    Description: The stack name of a cfn-modules efs-file-system, mounted at /mnt/efs1.
    Type: String
    Default: ''
  FileSystemModule2:
    Description: The same, at /mnt/efs2.
    Type: String
    Default: ''
  FileSystemModule3:
    Description: The same, at /mnt/efs3.
    Type: String
    Default: ''
  IngressTcpPort1:
    Description: A TCP port to open to the world.
    Type: String
    Default: ''
    AllowedPattern: '[0-9]{0,5}'
  IngressTcpPort2:
    Description: As IngressTcpPort1.
    Type: String
    Default: ''
    AllowedPattern: '[0-9]{0,5}'
  IngressTcpPort3:
    Description: As IngressTcpPort1.
    Type: String
    Default: ''
    AllowedPattern: '[0-9]{0,5}'
  SshCidr:
    Description: An IPv4 range that may reach port 22.
    Type: String
    Default: ''
    AllowedPattern: ([0-9.]+/[0-9]+)?
  KeyName:
    Description: An EC2 key pair for ec2-user.
    Type: String
    Default: ''
  IAMUserSSHAccess:
    Description: Let IAM principals log in through EC2 Instance Connect.
    Type: String
    Default: 'false'
    AllowedValues: ['true', 'false']
  SystemsManagerAccess:
    Description: Run the SSM agent, for Session Manager and Run Command.
    Type: String
    Default: 'true'
    AllowedValues: ['true', 'false']
  ManagedPolicyArns:
    Description: Comma-separated policies for the hosts' role.
    Type: String
    Default: ''
  InstanceType:
    Description: The hosts' instance type.
    Type: String
    Default: t3.medium
  InstanceName:
    Description: The hosts' Name tag. Defaults to the stack's name and -instance.
    Type: String
    Default: ''
  ImageParameter:
    Description: The SSM parameter that names the hosts' image, an ECS-optimized Amazon Linux 2023.
    Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>
    Default: /aws/service/ecs/optimized-ami/amazon-linux-2023/recommended/image_id
  ImageId:
    Description: An image in place of ImageParameter's, so that hosts roll only when you change it.
    Type: String
    Default: ''
    AllowedPattern: (ami-[0-9a-f]+)?
  InstanceProfileArn:
    Description: An existing instance profile for the hosts. The stack adds no policy to it.
    Type: String
    Default: ''
    AllowedPattern: (arn:[a-z-]+:iam::[0-9]+:instance-profile/.+)?
  VolumeKmsKeyArn:
    Description: A customer managed KMS key for the hosts' disks.
    Type: String
    Default: ''
    AllowedPattern: (arn:[a-z-]+:kms:[^*?]+:key/[^*?]+)?
    ConstraintDescription: must be a key's ARN, not its id or an alias
  ExtraTag1:
    Description: A KEY=VALUE tag for disks, network interfaces and the launch template, which stack tags miss.
    Type: String
    Default: ''
    AllowedPattern: ([^=]+=[^=]*)?
  ExtraTag2:
    Description: As ExtraTag1.
    Type: String
    Default: ''
    AllowedPattern: ([^=]+=[^=]*)?
  ExtraTag3:
    Description: As ExtraTag1.
    Type: String
    Default: ''
    AllowedPattern: ([^=]+=[^=]*)?
  VolumeSize:
    Description: GiB of each host's disk.
    Type: Number
    Default: 30
    MinValue: 30
  MetadataHopLimit:
    Description: 1 keeps the hosts' credentials from bridge-mode and awsvpc containers; 2 lets them through.
    Type: Number
    Default: 1
    MinValue: 1
    MaxValue: 2
  UserData:
    Description: Bash to run at first boot, before the host joins the cluster.
    Type: String
    Default: ''
  StopContainerTimeoutInSeconds:
    Description: The time from a container's stop signal to its kill.
    Type: Number
    Default: 300
    MinValue: 30
    MaxValue: 3600
  MinSize:
    Description: The fewest hosts.
    Type: Number
    Default: 2
    MinValue: 0
  MaxSize:
    Description: The most hosts.
    Type: Number
    Default: 4
    MinValue: 1

  # Passed on to attach.yaml

  # BEGIN tables.toml: parameters
  ScalingMode:
    Description: alarms uses scaling policies. dry-run also logs what direct would do. direct sizes the group itself.
    Type: String
    Default: alarms
    AllowedValues: [alarms, dry-run, direct]
  ContainerMaxCPU:
    Description: CPU units of one slot, or auto to take them from the services.
    Type: String
    Default: auto
    AllowedPattern: auto|[1-9][0-9]*
    ConstraintDescription: must be auto, or a whole number above 0
  ContainerMaxMemory:
    Description: MiB of one slot, or auto.
    Type: String
    Default: auto
    AllowedPattern: auto|[1-9][0-9]*
    ConstraintDescription: must be auto, or a whole number above 0
  ContainerShortageThreshold:
    Description: Scaling policies add hosts at this many free slots or fewer.
    Type: Number
    Default: 2
    MinValue: 0
  ContainerExcessThreshold:
    Description: Scaling policies remove hosts only at this many free slots or more.
    Type: Number
    Default: 10
    MinValue: 2
  AwsvpcTasksPerHost:
    Description: How many awsvpc tasks a host has network interfaces for.
    Type: String
    Default: ''
    AllowedPattern: '([1-9][0-9]{0,2}|1000)?'
    ConstraintDescription: must be 1 to 1000
  Headroom:
    Description: Slots to keep free.
    Type: Number
    Default: 2
    MinValue: 0
    MaxValue: 10000
  HeadroomPercent:
    Description: If above 0, the headroom as a share of the slots that the wanted tasks need.
    Type: Number
    Default: '0'
    MinValue: 0
    MaxValue: 100
  LaunchAhead:
    Description: Launch hosts before a steep rise that recurs.
    Type: String
    Default: 'true'
    AllowedValues: ['true', 'false']
  ScaleInAfterInSeconds:
    Description: How long a host must be spare before it is retired.
    Type: Number
    Default: 300
    MinValue: 0
    MaxValue: 86400
  MaxScaleOutStep:
    Description: The most hosts that a group may be launching at once.
    Type: Number
    Default: 100
    MinValue: 1
    MaxValue: 1000
  DisruptionBudget:
    Description: The percentage of hosts with service tasks that may be draining at once, rounded up.
    Type: Number
    Default: 20
    MinValue: 1
    MaxValue: 100
  MoveTasksDuring:
    Description: The hours in which tasks may be moved by choice, such as Mon-Fri 20:00-06:00 + Sat-Sun Europe/Berlin. Unset means always.
    Type: String
    Default: ''
    AllowedPattern: '(?i)(always|never|([ +]*(((mon|tue|wed|thu|fri|sat|sun)-?){1,2}|(([01]?[0-9]|2[0-4]):[0-5][0-9]-?){2}))+( +[a-z][a-z0-9_+/-]*)?)?'
    ConstraintDescription: must be [DAYS] [HH:MM-HH:MM], several joined by +, then a time zone
  MaxUtilization:
    Description: Removing hosts may not raise real CPU or memory use above this percentage. 0 turns it off.
    Type: Number
    Default: 80
    MinValue: 0
    MaxValue: 100
  BootTasks:
    Description: The families of the tasks that each host starts for itself. They count as daemons.
    Type: String
    Default: ''
    AllowedPattern: '([A-Za-z0-9_-]{1,255}(,[A-Za-z0-9_-]{1,255})*)?'
    ConstraintDescription: must be task families, with no revisions or spaces
  ReplaceOutdatedHosts:
    Description: Have Ballast replace outdated hosts, in place of an instance refresh. Needs direct mode.
    Type: String
    Default: 'false'
    AllowedValues: ['true', 'false']
  MaxHostAgeInSeconds:
    Description: The age at which direct mode replaces a host. 0 never does.
    Type: String
    Default: '0'
    AllowedPattern: '0|86[4-9][0-9]{2}|8[7-9][0-9]{3}|9[0-9]{4}|[1-9][0-9]{5,8}'
    ConstraintDescription: must be 0, or 86400 to 999999999
  RegistrationTimeoutInSeconds:
    Description: Time in service after which direct mode replaces an instance that has not joined the cluster. 0 never does.
    Type: String
    Default: '900'
    AllowedPattern: '0|[3-9][0-9]{2}|[1-9][0-9]{3}|[1-7][0-9]{4}|8[0-5][0-9]{3}|86[0-3][0-9]{2}|86400'
    ConstraintDescription: must be 0, or 300 to 86400
  ReplaceDisconnectedAfterInSeconds:
    Description: Time after which direct mode replaces a disconnected host that has tasks. 0 never does.
    Type: String
    Default: '0'
    AllowedPattern: '0|[3-9][0-9]{2}|[1-9][0-9]{3}|[1-7][0-9]{4}|8[0-5][0-9]{3}|86[0-3][0-9]{2}|86400'
    ConstraintDescription: must be 0, or 300 to 86400
  ReserveConcurrency:
    Description: Keep the scaler's runs from overlapping when it changes capacity. Turn off if the account's Lambda concurrency quota is 100 or less.
    Type: String
    Default: 'true'
    AllowedValues: ['true', 'false']
  DrainingTimeoutInSeconds:
    Description: The time from a termination notice to the deadline. auto (null in Terraform) waits up to 48 hours for tasks that can still leave by themselves.
    Type: String
    Default: auto
    AllowedPattern: auto|[6-9][0-9]|[1-9][0-9]{2,4}|1[0-6][0-9]{4}|17[01][0-9]{3}|172[0-7][0-9]{2}|172800
    ConstraintDescription: must be auto, or 60 to 172800
  StopTasksBeforeTimeoutInSeconds:
    Description: Remaining tasks are stopped this long before the deadline, but not in a drain's first half. 0 stops none.
    Type: Number
    Default: 660
    MinValue: 0
    MaxValue: 172800
  Runtime:
    Description: The Lambda runtime. provided.al2 is deprecated.
    Type: String
    Default: provided.al2023
    AllowedValues: [provided.al2023, provided.al2]
  FunctionArchitecture:
    Description: The functions' architecture, which the zips must be built for.
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
  LogsRetentionInDays:
    Description: How long logs are kept.
    Type: Number
    Default: 14
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1827, 3653]
  KmsKeyArn:
    Description: A customer managed KMS key for the queues, the logs and the table.
    Type: String
    Default: ''
    AllowedPattern: '(arn:[a-z-]+:kms:[^*?]+:key/[^*?]+)?'
    ConstraintDescription: must be a key's ARN, not its id or an alias
  PermissionsBoundaryArn:
    Description: A policy that bounds every role that is created.
    Type: String
    Default: ''
    AllowedPattern: '(arn:[a-z-]+:iam::.+:policy/.+)?'
    ConstraintDescription: must be a policy's ARN
  RolePath:
    Description: The path of every role that is created. Choose it at the first deployment.
    Type: String
    Default: '/'
    AllowedPattern: '/([!-~]+/)?'
    ConstraintDescription: must be a path that begins and ends with a slash
  # END tables.toml
  AlertTopicArn:
    Description: An SNS topic for alarms.
    Type: String
    Default: ''
    AllowedPattern: (arn:[a-z-]+:sns:.+)?
  OkTopicArn:
    Description: An SNS topic that hears when an alarm is over.
    Type: String
    Default: ''
    AllowedPattern: (arn:[a-z-]+:sns:.+)?
  DrainRoleArn:
    Description: An existing role for drain-instance. The stack adds no policy to it.
    Type: String
    Default: ''
    AllowedPattern: (arn:[a-z-]+:iam::[0-9]+:role/.+)?
  CapacityRoleArn:
    Description: An existing role for schedulable-containers. The stack adds no policy to it.
    Type: String
    Default: ''
    AllowedPattern: (arn:[a-z-]+:iam::[0-9]+:role/.+)?
  HookRoleArn:
    Description: An existing role for the hook. The stack adds no policy to it.
    Type: String
    Default: ''
    AllowedPattern: (arn:[a-z-]+:iam::[0-9]+:role/.+)?

Rules:
  # A template can't choose between local files. scripts/build --arm64 writes a copy for its zips.
  Architecture:
    Assertions:
      - AssertDescription: This template's zips are built for x86_64. Deploy the one that is beside the other zips.
        Assert: !Equals [!Ref FunctionArchitecture, x86_64]
  Network:
    Assertions:
      - AssertDescription: Give either VpcModule, or both VpcId and SubnetIds.
        Assert: !Or
          - !And [!Not [!Equals [!Ref VpcModule, '']], !Equals [!Ref VpcId, ''], !Equals [!Ref SubnetIds, '']]
          - !And [!Equals [!Ref VpcModule, ''], !Not [!Equals [!Ref VpcId, '']], !Not [!Equals [!Ref SubnetIds, '']]]
  Replacing:
    Assertions:
      - AssertDescription: ReplaceOutdatedHosts needs ScalingMode=direct.
        Assert: !Or [!Equals [!Ref ReplaceOutdatedHosts, 'false'], !Equals [!Ref ScalingMode, direct]]
  HostPolicies:
    Assertions:
      - AssertDescription: ManagedPolicyArns is for the stack's own role. Attach the policies to that of InstanceProfileArn.
        Assert: !Or [!Equals [!Ref InstanceProfileArn, ''], !Equals [!Ref ManagedPolicyArns, '']]

Conditions:
  HasVpcModule: !Not [!Equals [!Ref VpcModule, '']]
  HasAlertingModule: !Not [!Equals [!Ref AlertingModule, '']]
  HasAlertTopicArn: !Not [!Equals [!Ref AlertTopicArn, '']]
  HasBastionModule: !Not [!Equals [!Ref BastionModule, '']]
  HasAlbModule: !Not [!Equals [!Ref AlbModule, '']]
  HasClientSgModule1: !Not [!Equals [!Ref ClientSgModule1, '']]
  HasClientSgModule2: !Not [!Equals [!Ref ClientSgModule2, '']]
  HasClientSgModule3: !Not [!Equals [!Ref ClientSgModule3, '']]
  HasFileSystemModule1: !Not [!Equals [!Ref FileSystemModule1, '']]
  HasFileSystemModule2: !Not [!Equals [!Ref FileSystemModule2, '']]
  HasFileSystemModule3: !Not [!Equals [!Ref FileSystemModule3, '']]
  HasIngressTcpPort1: !Not [!Equals [!Ref IngressTcpPort1, '']]
  HasIngressTcpPort2: !Not [!Equals [!Ref IngressTcpPort2, '']]
  HasIngressTcpPort3: !Not [!Equals [!Ref IngressTcpPort3, '']]
  HasSshCidr: !Not [!Equals [!Ref SshCidr, '']]
  HasKeyName: !Not [!Equals [!Ref KeyName, '']]
  HasManagedPolicyArns: !Not [!Equals [!Ref ManagedPolicyArns, '']]
  HasInstanceName: !Not [!Equals [!Ref InstanceName, '']]
  HasUserData: !Not [!Equals [!Ref UserData, '']]
  HasTopic: !Or [Condition: HasAlertingModule, Condition: HasAlertTopicArn]
  HasOkTopic: !Not [!Equals [!Ref OkTopicArn, '']]
  HasKey: !Not [!Equals [!Ref KmsKeyArn, '']]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundaryArn, '']]
  HasPath: !Not [!Equals [!Ref RolePath, /]]
  HasImageId: !Not [!Equals [!Ref ImageId, '']]
  HasVolumeKey: !Not [!Equals [!Ref VolumeKmsKeyArn, '']]
  HasExtraTag1: !Not [!Equals [!Ref ExtraTag1, '']]
  HasExtraTag2: !Not [!Equals [!Ref ExtraTag2, '']]
  HasExtraTag3: !Not [!Equals [!Ref ExtraTag3, '']]
  OwnsHostRole: !Equals [!Ref InstanceProfileArn, '']
  GrantsSystemsManager: !And [Condition: OwnsHostRole, !Equals [!Ref SystemsManagerAccess, 'true']]
  IsPublic: !Equals [!Ref SubnetReach, Public]
  StartsEmpty: !Equals [!Ref MinSize, 0]
  ScalesByAlarms: !Not [!Equals [!Ref ScalingMode, direct]]
  Refreshes: !Equals [!Ref ReplaceOutdatedHosts, 'false']

Resources:
  Cluster:
    Type: AWS::ECS::Cluster
    Properties:
      ClusterName: !Ref AWS::StackName

  # This gets the group's name and no reference to it, so the group can depend on it: the drainer
  # is there before the first host and goes after the last.
  Ballast:
    Type: AWS::CloudFormation::Stack
    Properties:
      TemplateURL: attach.yaml
      Parameters:
        ClusterName: !Ref Cluster
        AutoScalingGroupName: !Sub ${AWS::StackName}-hosts
        Name: !Ref AWS::StackName
        Namespace: !Ref AWS::StackName
        CreateLifecycleHook: 'false'
        AlertTopicArn: !If [HasAlertingModule, {Fn::ImportValue: !Sub '${AlertingModule}-Arn'}, !Ref AlertTopicArn]
        # BEGIN tables.toml: passed-on
        ScalingMode: !Ref ScalingMode
        ContainerMaxCPU: !Ref ContainerMaxCPU
        ContainerMaxMemory: !Ref ContainerMaxMemory
        ContainerShortageThreshold: !Ref ContainerShortageThreshold
        ContainerExcessThreshold: !Ref ContainerExcessThreshold
        AwsvpcTasksPerHost: !Ref AwsvpcTasksPerHost
        Headroom: !Ref Headroom
        HeadroomPercent: !Ref HeadroomPercent
        LaunchAhead: !Ref LaunchAhead
        ScaleInAfterInSeconds: !Ref ScaleInAfterInSeconds
        MaxScaleOutStep: !Ref MaxScaleOutStep
        DisruptionBudget: !Ref DisruptionBudget
        MoveTasksDuring: !Ref MoveTasksDuring
        MaxUtilization: !Ref MaxUtilization
        BootTasks: !Ref BootTasks
        ReplaceOutdatedHosts: !Ref ReplaceOutdatedHosts
        MaxHostAgeInSeconds: !Ref MaxHostAgeInSeconds
        RegistrationTimeoutInSeconds: !Ref RegistrationTimeoutInSeconds
        ReplaceDisconnectedAfterInSeconds: !Ref ReplaceDisconnectedAfterInSeconds
        ReserveConcurrency: !Ref ReserveConcurrency
        DrainingTimeoutInSeconds: !Ref DrainingTimeoutInSeconds
        StopTasksBeforeTimeoutInSeconds: !Ref StopTasksBeforeTimeoutInSeconds
        Runtime: !Ref Runtime
        FunctionArchitecture: !Ref FunctionArchitecture
        LogsRetentionInDays: !Ref LogsRetentionInDays
        KmsKeyArn: !Ref KmsKeyArn
        PermissionsBoundaryArn: !Ref PermissionsBoundaryArn
        RolePath: !Ref RolePath
        # END tables.toml
        OkTopicArn: !Ref OkTopicArn
        DrainRoleArn: !Ref DrainRoleArn
        CapacityRoleArn: !Ref CapacityRoleArn
        HookRoleArn: !Ref HookRoleArn

  # Network

  SecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: !Sub Hosts of ${AWS::StackName}
      VpcId: !If [HasVpcModule, {Fn::ImportValue: !Sub '${VpcModule}-Id'}, !Ref VpcId]
  AlbIngress:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: HasAlbModule
    Properties:
      GroupId: !Ref SecurityGroup
      IpProtocol: tcp
      FromPort: 0
      ToPort: 65535
      SourceSecurityGroupId: {Fn::ImportValue: !Sub '${AlbModule}-SecurityGroupId'}
  BastionIngress:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: HasBastionModule
    Properties:
      GroupId: !Ref SecurityGroup
      IpProtocol: tcp
      FromPort: 22
      ToPort: 22
      SourceSecurityGroupId: {Fn::ImportValue: !Sub '${BastionModule}-SecurityGroupId'}
  SshIngress:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: HasSshCidr
    Properties:
      GroupId: !Ref SecurityGroup
      IpProtocol: tcp
      FromPort: 22
      ToPort: 22
      CidrIp: !Ref SshCidr
  PortIngress1:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: HasIngressTcpPort1
    Properties:
      GroupId: !Ref SecurityGroup
      IpProtocol: tcp
      FromPort: !Ref IngressTcpPort1
      ToPort: !Ref IngressTcpPort1
      CidrIp: 0.0.0.0/0
  PortIngress2:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: HasIngressTcpPort2
    Properties:
      GroupId: !Ref SecurityGroup
      IpProtocol: tcp
      FromPort: !Ref IngressTcpPort2
      ToPort: !Ref IngressTcpPort2
      CidrIp: 0.0.0.0/0
  PortIngress3:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: HasIngressTcpPort3
    Properties:
      GroupId: !Ref SecurityGroup
      IpProtocol: tcp
      FromPort: !Ref IngressTcpPort3
      ToPort: !Ref IngressTcpPort3
      CidrIp: 0.0.0.0/0

  # Hosts

  # Kept, as a failed creation would otherwise delete the log that explains it.
  LogGroup:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      RetentionInDays: !Ref LogsRetentionInDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
  HostRole:
    Type: AWS::IAM::Role
    Condition: OwnsHostRole
    Properties:
      Path: !If [HasPath, !Ref RolePath, !Ref AWS::NoValue]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Principal: {Service: ec2.amazonaws.com}
            Action: sts:AssumeRole
      ManagedPolicyArns: !If [HasManagedPolicyArns, !Split [',', !Ref ManagedPolicyArns], []]
      Policies:
        - PolicyName: host
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - Effect: Allow
                Action:
                  - ecr:BatchCheckLayerAvailability
                  - ecr:BatchGetImage
                  - ecr:GetAuthorizationToken
                  - ecr:GetDownloadUrlForLayer
                  - ecs:DiscoverPollEndpoint
                Resource: '*'
              - Effect: Allow
                Action:
                  - ecs:DeregisterContainerInstance
                  - ecs:RegisterContainerInstance
                  - ecs:SubmitAttachmentStateChanges
                  - ecs:SubmitContainerStateChange
                  - ecs:SubmitTaskStateChange
                Resource: !GetAtt Cluster.Arn
              - Effect: Allow
                Action: [ecs:Poll, ecs:StartTelemetrySession]
                Resource: '*'
                Condition:
                  ArnEquals:
                    ecs:cluster: !GetAtt Cluster.Arn
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:DescribeLogStreams, logs:PutLogEvents]
                Resource: !GetAtt LogGroup.Arn
              - !If
                - HasKey
                - Effect: Allow
                  Action: [kms:Decrypt, kms:DescribeKey, kms:GenerateDataKey]
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringEquals:
                      kms:ViaService: !Sub logs.${AWS::Region}.amazonaws.com
                - !Ref AWS::NoValue
              # These two report the boot's result.
              - Effect: Allow
                Action: autoscaling:CompleteLifecycleAction
                Resource: !Sub arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/${AWS::StackName}-hosts
              - Effect: Allow
                Action: cloudformation:SignalResource
                Resource: !Ref AWS::StackId
  # AWS's managed policy for this would also let hosts read every SSM parameter.
  SystemsManagerPolicy:
    Type: AWS::IAM::Policy
    Condition: GrantsSystemsManager
    Properties:
      PolicyName: systems-manager
      Roles: [!Ref HostRole]
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: ['ec2messages:*', 'ssm:UpdateInstanceInformation', 'ssmmessages:*']
            Resource: '*'
  InstanceProfile:
    Type: AWS::IAM::InstanceProfile
    Condition: OwnsHostRole
    Properties:
      Path: !If [HasPath, !Ref RolePath, !Ref AWS::NoValue]
      Roles: [!Ref HostRole]
  LaunchTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      TagSpecifications:
        - ResourceType: launch-template
          Tags:
            - {Key: Name, Value: !If [HasInstanceName, !Ref InstanceName, !Sub '${AWS::StackName}-instance']}
            - !If
              - HasExtraTag1
              - {Key: !Select [0, !Split ['=', !Ref ExtraTag1]], Value: !Select [1, !Split ['=', !Sub '${ExtraTag1}=']]}
              - !Ref AWS::NoValue
            - !If
              - HasExtraTag2
              - {Key: !Select [0, !Split ['=', !Ref ExtraTag2]], Value: !Select [1, !Split ['=', !Sub '${ExtraTag2}=']]}
              - !Ref AWS::NoValue
            - !If
              - HasExtraTag3
              - {Key: !Select [0, !Split ['=', !Ref ExtraTag3]], Value: !Select [1, !Split ['=', !Sub '${ExtraTag3}=']]}
              - !Ref AWS::NoValue
      LaunchTemplateData:
        ImageId: !If [HasImageId, !Ref ImageId, !Ref ImageParameter]
        InstanceType: !Ref InstanceType
        KeyName: !If [HasKeyName, !Ref KeyName, !Ref AWS::NoValue]
        IamInstanceProfile: {Arn: !If [OwnsHostRole, !GetAtt InstanceProfile.Arn, !Ref InstanceProfileArn]}
        MetadataOptions: {HttpTokens: required, HttpPutResponseHopLimit: !Ref MetadataHopLimit}
        BlockDeviceMappings:
          - DeviceName: /dev/xvda
            Ebs:
              Encrypted: true
              KmsKeyId: !If [HasVolumeKey, !Ref VolumeKmsKeyArn, !Ref AWS::NoValue]
              VolumeType: gp3
              VolumeSize: !Ref VolumeSize
        TagSpecifications:
          - ResourceType: volume
            Tags:
              - {Key: Name, Value: !If [HasInstanceName, !Ref InstanceName, !Sub '${AWS::StackName}-instance']}
              - !If
                - HasExtraTag1
                - {Key: !Select [0, !Split ['=', !Ref ExtraTag1]], Value: !Select [1, !Split ['=', !Sub '${ExtraTag1}=']]}
                - !Ref AWS::NoValue
              - !If
                - HasExtraTag2
                - {Key: !Select [0, !Split ['=', !Ref ExtraTag2]], Value: !Select [1, !Split ['=', !Sub '${ExtraTag2}=']]}
                - !Ref AWS::NoValue
              - !If
                - HasExtraTag3
                - {Key: !Select [0, !Split ['=', !Ref ExtraTag3]], Value: !Select [1, !Split ['=', !Sub '${ExtraTag3}=']]}
                - !Ref AWS::NoValue
          - ResourceType: network-interface
            Tags:
              - {Key: Name, Value: !If [HasInstanceName, !Ref InstanceName, !Sub '${AWS::StackName}-instance']}
              - !If
                - HasExtraTag1
                - {Key: !Select [0, !Split ['=', !Ref ExtraTag1]], Value: !Select [1, !Split ['=', !Sub '${ExtraTag1}=']]}
                - !Ref AWS::NoValue
              - !If
                - HasExtraTag2
                - {Key: !Select [0, !Split ['=', !Ref ExtraTag2]], Value: !Select [1, !Split ['=', !Sub '${ExtraTag2}=']]}
                - !Ref AWS::NoValue
              - !If
                - HasExtraTag3
                - {Key: !Select [0, !Split ['=', !Ref ExtraTag3]], Value: !Select [1, !Split ['=', !Sub '${ExtraTag3}=']]}
                - !Ref AWS::NoValue
        NetworkInterfaces:
          - DeviceIndex: 0
            AssociatePublicIpAddress: !If [IsPublic, true, false]
            Groups:
              - !Ref SecurityGroup
              - !If [HasClientSgModule1, {Fn::ImportValue: !Sub '${ClientSgModule1}-SecurityGroupId'}, !Ref AWS::NoValue]
              - !If [HasClientSgModule2, {Fn::ImportValue: !Sub '${ClientSgModule2}-SecurityGroupId'}, !Ref AWS::NoValue]
              - !If [HasClientSgModule3, {Fn::ImportValue: !Sub '${ClientSgModule3}-SecurityGroupId'}, !Ref AWS::NoValue]
        UserData:
          Fn::Base64: !Join
            - ''
            - - !Sub
                - |
                  #!/bin/bash
                  REGION='${AWS::Region}'
                  STACK='${AWS::StackName}'
                  CLUSTER='${Cluster}'
                  GROUP='${AWS::StackName}-hosts'
                  LAUNCH_HOOK='${AWS::StackName}-boot'
                  LOG_GROUP='${LogGroup}'
                  STOP_TIMEOUT='${StopContainerTimeoutInSeconds}'
                  METADATA_HOPS='${MetadataHopLimit}'
                  INSTANCE_CONNECT='${IAMUserSSHAccess}'
                  SYSTEMS_MANAGER='${SystemsManagerAccess}'
                  FILE_SYSTEMS='/mnt/efs1=${Efs1} /mnt/efs2=${Efs2} /mnt/efs3=${Efs3}'
                  USER_SCRIPT_BASE64='${UserScript}'
                - UserScript: !If [HasUserData, {Fn::Base64: !Ref UserData}, '']
                  Efs1: !If [HasFileSystemModule1, {Fn::ImportValue: !Sub '${FileSystemModule1}-Id'}, '']
                  Efs2: !If [HasFileSystemModule2, {Fn::ImportValue: !Sub '${FileSystemModule2}-Id'}, '']
                  Efs3: !If [HasFileSystemModule3, {Fn::ImportValue: !Sub '${FileSystemModule3}-Id'}, '']
              # Terraform's modules/cluster/boot.sh. Its comments are left out, as a template may have 51,200 bytes.
              - |
                set -euo pipefail

                instance=$(</var/lib/cloud/data/instance-id)
                export AWS_DEFAULT_REGION=$REGION AWS_MAX_ATTEMPTS=10

                complete_hook() {
                  aws autoscaling complete-lifecycle-action --auto-scaling-group-name "$GROUP" \
                    --lifecycle-hook-name "$LAUNCH_HOOK" --instance-id "$instance" --lifecycle-action-result "$1"
                }

                signal_stack() {
                  [[ -z $STACK ]] || aws cloudformation signal-resource --stack-name "$STACK" \
                    --logical-resource-id AutoScalingGroup --unique-id "$instance" --status "$1" || true
                }

                give_up() {
                  systemctl mask --now --no-block ecs || true
                  sleep 15
                  complete_hook ABANDON || true
                  signal_stack FAILURE
                }

                await_agent() {
                  for _ in {1..150}; do
                    if [[ $(curl --silent --max-time 2 http://localhost:51678/v1/metadata) == *:container-instance/* ]]; then
                      if complete_hook CONTINUE; then signal_stack SUCCESS; fi
                      return
                    fi
                    sleep 2
                  done
                  echo "The ECS agent did not register" >&2
                  return 1
                }

                retry() {
                  local pause
                  for pause in 10 20 30 40 50; do
                    "$@" && return
                    sleep "$pause"
                  done
                  "$@"
                }

                packages() {
                  retry dnf -y "$@"
                }

                ship_logs() {
                  local file entries=()
                  for file in amazon/ssm/{amazon-ssm-agent,errors}.log audit/audit.log boot.log cloud-init{,-output}.log \
                    cron dnf.log ecs/ecs-{agent,init}.log maillog messages secure; do
                    entries+=("$(printf '{"file_path":"%s","log_group_name":"%s","log_stream_name":"{instance_id}%s"}' \
                      "/var/log/$file" "$LOG_GROUP" "/var/log/$file")")
                  done
                  (IFS=, && echo "{\"logs\":{\"logs_collected\":{\"files\":{\"collect_list\":[${entries[*]}]}}}}") >/etc/host-logs.json
                  packages install amazon-cloudwatch-agent rsyslog &&
                    systemctl enable --now rsyslog &&
                    /opt/aws/amazon-cloudwatch-agent/bin/amazon-cloudwatch-agent-ctl -a fetch-config -m ec2 -s -c file:/etc/host-logs.json
                }

                set_up_logins() {
                  if [[ $INSTANCE_CONNECT == true ]]; then
                    packages install ec2-instance-connect
                  else
                    packages remove ec2-instance-connect
                  fi
                  if [[ $SYSTEMS_MANAGER == true ]]; then
                    systemctl enable --now amazon-ssm-agent
                  else
                    systemctl disable --now amazon-ssm-agent
                  fi
                }

                mount_file_systems() {
                  local entry directory id
                  for entry in $FILE_SYSTEMS; do
                    directory=${entry%=*} id=${entry#*=}
                    [[ -n $id ]] || continue
                    mkdir -p "$directory"
                    echo "$id:/ $directory efs _netdev,tls 0 0" >>/etc/fstab
                    retry mount "$directory"
                  done
                }

                trap '[[ $? -eq 0 ]] || give_up' EXIT

                if [[ ${1:-} == await-agent ]]; then
                  await_agent
                  exit
                fi

                printf '%s\n' "ECS_CLUSTER=$CLUSTER" "ECS_CONTAINER_STOP_TIMEOUT=${STOP_TIMEOUT}s" >>/etc/ecs/ecs.config
                [[ $METADATA_HOPS -gt 1 ]] || echo ECS_AWSVPC_BLOCK_IMDS=true >>/etc/ecs/ecs.config
                ship_logs || echo "This host's logs are not shipped, as the CloudWatch agent could not be set up" >&2
                packages install amazon-efs-utils amazon-ssm-agent awscli-2
                set_up_logins
                mount_file_systems
                base64 --decode <<<"$USER_SCRIPT_BASE64" >/etc/ecs/user-data.sh
                bash -e /etc/ecs/user-data.sh

                systemd-run --no-block --unit await-ecs-agent bash "$0" await-agent
  AutoScalingGroup:
    Type: AWS::AutoScaling::AutoScalingGroup
    CreationPolicy:
      ResourceSignal:
        Count: !If [StartsEmpty, 0, 1]
        Timeout: PT15M
    # AutoScalingRollingUpdate ends a host before it launches the replacement, which leaves a full
    # cluster nowhere to drain to. A refresh follows InstanceMaintenancePolicy.
    UpdatePolicy:
      AutoScalingInstanceRefresh: !If
        - Refreshes
        - {Strategy: Rolling, Preferences: {InstanceWarmup: 60, SkipMatching: true}}
        - !Ref AWS::NoValue
    Properties:
      AutoScalingGroupName: !Sub ${AWS::StackName}-hosts
      # No DesiredCapacity: an update would reset it.
      MinSize: !Ref MinSize
      MaxSize: !Ref MaxSize
      LaunchTemplate:
        LaunchTemplateId: !Ref LaunchTemplate
        Version: !GetAtt LaunchTemplate.LatestVersionNumber
      VPCZoneIdentifier: !Split
        - ','
        - !If [HasVpcModule, {Fn::ImportValue: !Sub '${VpcModule}-SubnetIds${SubnetReach}'}, !Ref SubnetIds]
      HealthCheckType: EC2
      HealthCheckGracePeriod: 300
      InstanceMaintenancePolicy: {MinHealthyPercentage: 100, MaxHealthyPercentage: 110}
      # Declared here, the hooks last as long as the group.
      LifecycleHookSpecificationList:
        - LifecycleHookName: !GetAtt Ballast.Outputs.LifecycleHookName
          LifecycleTransition: autoscaling:EC2_INSTANCE_TERMINATING
          DefaultResult: CONTINUE
          HeartbeatTimeout: 3600
          NotificationTargetARN: !GetAtt Ballast.Outputs.QueueArn
          RoleARN: !GetAtt Ballast.Outputs.HookRoleArn
        # A host is in service only once it has joined the cluster.
        - LifecycleHookName: !Sub ${AWS::StackName}-boot
          LifecycleTransition: autoscaling:EC2_INSTANCE_LAUNCHING
          DefaultResult: ABANDON
          HeartbeatTimeout: 900
      NotificationConfigurations: !If
        - HasTopic
        - - TopicARN: !If [HasAlertingModule, {Fn::ImportValue: !Sub '${AlertingModule}-Arn'}, !Ref AlertTopicArn]
            NotificationTypes: [autoscaling:EC2_INSTANCE_LAUNCH_ERROR, autoscaling:EC2_INSTANCE_TERMINATE_ERROR]
        - []
      Tags:
        - Key: Name
          Value: !If [HasInstanceName, !Ref InstanceName, !Sub '${AWS::StackName}-instance']
          PropagateAtLaunch: true

  # Scaling, in alarms and dry-run modes

  ScaleOutPolicy:
    Type: AWS::AutoScaling::ScalingPolicy
    Condition: ScalesByAlarms
    Properties:
      AutoScalingGroupName: !Ref AutoScalingGroup
      PolicyType: StepScaling
      AdjustmentType: PercentChangeInCapacity
      MinAdjustmentMagnitude: 1
      # It starts when the launch hook ends, so it need only cover the scaler's next run.
      EstimatedInstanceWarmup: 60
      StepAdjustments: [{MetricIntervalUpperBound: 0, ScalingAdjustment: 25}]
  # At least half of the hosts that waiting tasks need, and never more than they do.
  ScaleOutForTasksPolicy:
    Type: AWS::AutoScaling::ScalingPolicy
    Condition: ScalesByAlarms
    Properties:
      AutoScalingGroupName: !Ref AutoScalingGroup
      PolicyType: StepScaling
      AdjustmentType: ChangeInCapacity
      MetricAggregationType: Minimum
      EstimatedInstanceWarmup: 60
      StepAdjustments:
        - {MetricIntervalLowerBound: 0, MetricIntervalUpperBound: 1, ScalingAdjustment: 1}
        - {MetricIntervalLowerBound: 1, MetricIntervalUpperBound: 3, ScalingAdjustment: 2}
        - {MetricIntervalLowerBound: 3, MetricIntervalUpperBound: 7, ScalingAdjustment: 4}
        - {MetricIntervalLowerBound: 7, MetricIntervalUpperBound: 15, ScalingAdjustment: 8}
        - {MetricIntervalLowerBound: 15, MetricIntervalUpperBound: 31, ScalingAdjustment: 16}
        - {MetricIntervalLowerBound: 31, ScalingAdjustment: 32}
  # A step policy has no cooldown: it would take another host before the metric shows the last.
  ScaleInPolicy:
    Type: AWS::AutoScaling::ScalingPolicy
    Condition: ScalesByAlarms
    Properties:
      AutoScalingGroupName: !Ref AutoScalingGroup
      PolicyType: SimpleScaling
      AdjustmentType: ChangeInCapacity
      ScalingAdjustment: -1
      Cooldown: '180'
  # It repeats each minute, on a metric that may miss its last two steps.
  # Larger steps would remove hosts that are needed.
  FasterScaleInPolicy:
    Type: AWS::AutoScaling::ScalingPolicy
    Condition: ScalesByAlarms
    Properties:
      AutoScalingGroupName: !Ref AutoScalingGroup
      PolicyType: StepScaling
      AdjustmentType: ChangeInCapacity
      MetricAggregationType: Minimum
      EstimatedInstanceWarmup: 60
      StepAdjustments:
        - {MetricIntervalLowerBound: 0, MetricIntervalUpperBound: 5, ScalingAdjustment: -1}
        - {MetricIntervalLowerBound: 5, MetricIntervalUpperBound: 15, ScalingAdjustment: -2}
        - {MetricIntervalLowerBound: 15, MetricIntervalUpperBound: 35, ScalingAdjustment: -4}
        - {MetricIntervalLowerBound: 35, MetricIntervalUpperBound: 75, ScalingAdjustment: -8}
        - {MetricIntervalLowerBound: 75, ScalingAdjustment: -16}
  ShortageAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: ScalesByAlarms
    Properties:
      AlarmDescription: >-
        The cluster has little free room, so the group adds hosts. This is normal, and needs no action. See
        Ballast's docs/runbook.md.
      Namespace: !Ref AWS::StackName
      MetricName: SchedulableContainers
      Dimensions: [{Name: ClusterName, Value: !Ref Cluster}]
      Statistic: Minimum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: LessThanOrEqualToThreshold
      Threshold: !Ref ContainerShortageThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref ScaleOutPolicy]
  # While ShortageAlarm is on, its policy sets the pace.
  WaitingTasksAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: ScalesByAlarms
    Properties:
      AlarmDescription: >-
        Tasks wait that a new host would hold, so the group adds hosts. This is normal, and needs no action.
        See Ballast's docs/runbook.md.
      Metrics:
        - Id: hosts
          ReturnData: true
          Expression: !Sub IF(free > ${ContainerShortageThreshold}, needed, 0)
        - Id: needed
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: !Ref AWS::StackName
              MetricName: HostsNeeded
              Dimensions: [{Name: ClusterName, Value: !Ref Cluster}]
            Period: 60
            Stat: Minimum
        - Id: free
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: !Ref AWS::StackName
              MetricName: SchedulableContainers
              Dimensions: [{Name: ClusterName, Value: !Ref Cluster}]
            Period: 60
            Stat: Minimum
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref ScaleOutForTasksPolicy]
  # When a metric stops, an alarm goes on firing on its last values. So here a minute with no value
  # takes that of the minute before, as the newest may be late, and a second such minute is -1.
  ExcessAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: ScalesByAlarms
    Properties:
      AlarmDescription: >-
        A host has been spare for 10 minutes, so the group removes one. This is normal, and needs no action.
        See Ballast's docs/runbook.md.
      Metrics:
        - Id: hosts
          ReturnData: true
          Expression: IF(FILL(spare, -1) >= 0, FILL(spare, -1), FILL(spare, -1) - DIFF(FILL(spare, -1)))
        - Id: spare
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: !Ref AWS::StackName
              MetricName: SpareHosts
              Dimensions: [{Name: ClusterName, Value: !Ref Cluster}]
            Period: 60
            Stat: Minimum
      EvaluationPeriods: 10
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref ScaleInPolicy]
  LargeExcessAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: ScalesByAlarms
    Properties:
      AlarmDescription: >-
        Three or more hosts have been spare for 5 minutes, so the group removes up to a third of them. This is
        normal, and needs no action. See Ballast's docs/runbook.md.
      Metrics:
        - Id: hosts
          ReturnData: true
          Expression: IF(FILL(spare, -1) >= 0, FILL(spare, -1), FILL(spare, -1) - DIFF(FILL(spare, -1)))
        - Id: spare
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: !Ref AWS::StackName
              MetricName: SpareHosts
              Dimensions: [{Name: ClusterName, Value: !Ref Cluster}]
            Period: 60
            Stat: Minimum
      EvaluationPeriods: 5
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3
      TreatMissingData: notBreaching
      AlarmActions: [!Ref FasterScaleInPolicy]

  # The alarm counts this rule's matches. AWS doesn't say that it counts those of a rule with no
  # target, so the rule starts a run of the scaler, which any event may do.

  RefreshFailedRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.autoscaling]
        detail-type: [EC2 Auto Scaling Instance Refresh Failed, EC2 Auto Scaling Instance Refresh Rollback Started]
        detail:
          AutoScalingGroupName: [!Sub '${AWS::StackName}-hosts']
      Targets: [{Id: function, Arn: !GetAtt Ballast.Outputs.CapacityFunctionArn}]
  RefreshFailedPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !GetAtt Ballast.Outputs.CapacityFunctionArn
      Principal: events.amazonaws.com
      SourceArn: !GetAtt RefreshFailedRule.Arn
  RefreshFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        An instance refresh failed, so some hosts still have the old settings. Read the refresh's status
        reason and a new host's boot log, then deploy a fix or the previous settings. See Ballast's
        docs/runbook.md.
      Namespace: AWS/Events
      MetricName: TriggeredRules
      Dimensions: [{Name: RuleName, Value: !Ref RefreshFailedRule}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If
        - HasTopic
        - [!If [HasAlertingModule, {Fn::ImportValue: !Sub '${AlertingModule}-Arn'}, !Ref AlertTopicArn]]
        - []
      OKActions: !If [HasOkTopic, [!Ref OkTopicArn], []]

  LoadAlarms:
    Type: AWS::CloudFormation::Stack
    Condition: HasTopic
    Properties:
      TemplateURL: load-alarms.yaml
      Parameters:
        Cluster: !Ref Cluster
        AutoScalingGroup: !Ref AutoScalingGroup
        AlertTopicArn: !If [HasAlertingModule, {Fn::ImportValue: !Sub '${AlertingModule}-Arn'}, !Ref AlertTopicArn]
        OkTopicArn: !Ref OkTopicArn

Outputs:
  ModuleId:
    Value: ecs-cluster-ec2
  ModuleVersion:
    Value: 1.0.0
  StackName:
    Value: !Ref AWS::StackName
  Arn:
    Description: The cluster's ARN.
    Value: !GetAtt Cluster.Arn
    Export: {Name: !Sub '${AWS::StackName}-Arn'}
  Name:
    Description: The cluster's name.
    Value: !Ref Cluster
    Export: {Name: !Sub '${AWS::StackName}-Name'}
  SecurityGroupId:
    Description: The hosts' security group.
    Value: !Ref SecurityGroup
    Export: {Name: !Sub '${AWS::StackName}-SecurityGroupId'}
  LogGroup:
    Description: The hosts' log group.
    Value: !Ref LogGroup
    Export: {Name: !Sub '${AWS::StackName}-LogGroup'}
  AutoScalingGroupName:
    Description: The group that holds the hosts.
    Value: !Ref AutoScalingGroup
  DeadLetterQueueUrl:
    Description: Where messages go that the drainer gave up on.
    Value: !GetAtt Ballast.Outputs.DeadLetterQueueUrl
  DrainLogGroup:
    Description: The log of drain-instance.
    Value: !GetAtt Ballast.Outputs.DrainLogGroup
  CapacityLogGroup:
    Description: The log of schedulable-containers.
    Value: !GetAtt Ballast.Outputs.CapacityLogGroup
  DrainFunctionArn:
    Description: The function drain-instance.
    Value: !GetAtt Ballast.Outputs.DrainFunctionArn
  CapacityFunctionArn:
    Description: The function schedulable-containers.
    Value: !GetAtt Ballast.Outputs.CapacityFunctionArn
  DrainRoleArn:
    Description: The role of drain-instance.
    Value: !GetAtt Ballast.Outputs.DrainRoleArn
  CapacityRoleArn:
    Description: The role of schedulable-containers.
    Value: !GetAtt Ballast.Outputs.CapacityRoleArn
  HookRoleArn:
    Description: The role with which the hook writes to the queue.
    Value: !GetAtt Ballast.Outputs.HookRoleArn
  HostRoleArn:
    Description: The hosts' role.
    Condition: OwnsHostRole
    Value: !GetAtt HostRole.Arn
  LaunchTemplateId:
    Description: The hosts' launch template.
    Value: !Ref LaunchTemplate
