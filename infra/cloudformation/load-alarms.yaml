AWSTemplateFormatVersion: '2010-09-09'
Description: Part of Ballast's cluster.yaml. The alarms on load.

# They are apart so that cluster.yaml stays under 51,200 bytes, the most that deploys without a bucket.

Parameters:
  Cluster:
    Type: String
  AutoScalingGroup:
    Type: String
  AlertTopicArn:
    Type: String
  OkTopicArn:
    Type: String

Conditions:
  HasOkTopic: !Not [!Equals [!Ref OkTopicArn, '']]

Resources:
  HostCpuAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        The hosts' CPUUtilization is above 80%. Check that tasks reserve what they use. See Ballast's
        docs/runbook.md.
      Namespace: AWS/EC2
      MetricName: CPUUtilization
      Dimensions: [{Name: AutoScalingGroupName, Value: !Ref AutoScalingGroup}]
      Statistic: Average
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 80
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertTopicArn]
      OKActions: !If [HasOkTopic, [!Ref OkTopicArn], []]
  CpuReservationAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        The cluster's CPUReservation is above 90%. Check that the group is below its maximum size. See
        Ballast's docs/runbook.md.
      Namespace: AWS/ECS
      MetricName: CPUReservation
      Dimensions: [{Name: ClusterName, Value: !Ref Cluster}]
      Statistic: Average
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 90
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertTopicArn]
      OKActions: !If [HasOkTopic, [!Ref OkTopicArn], []]
  MemoryReservationAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        The cluster's MemoryReservation is above 90%. Check that the group is below its maximum size. See
        Ballast's docs/runbook.md.
      Namespace: AWS/ECS
      MetricName: MemoryReservation
      Dimensions: [{Name: ClusterName, Value: !Ref Cluster}]
      Statistic: Average
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 90
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertTopicArn]
      OKActions: !If [HasOkTopic, [!Ref OkTopicArn], []]
  CpuUtilizationAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        The cluster's CPUUtilization is above 80%. Check that tasks reserve what they use. See Ballast's
        docs/runbook.md.
      Namespace: AWS/ECS
      MetricName: CPUUtilization
      Dimensions: [{Name: ClusterName, Value: !Ref Cluster}]
      Statistic: Average
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 80
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertTopicArn]
      OKActions: !If [HasOkTopic, [!Ref OkTopicArn], []]
  MemoryUtilizationAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        The cluster's MemoryUtilization is above 80%. Check that tasks reserve what they use. See Ballast's
        docs/runbook.md.
      Namespace: AWS/ECS
      MetricName: MemoryUtilization
      Dimensions: [{Name: ClusterName, Value: !Ref Cluster}]
      Statistic: Average
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 80
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertTopicArn]
      OKActions: !If [HasOkTopic, [!Ref OkTopicArn], []]
