//! EC2's three calls.

use super::*;

/// The reply as it is on the wire.
fn query(world: &mut World, form: &str) -> String {
    let scope = "Credential=test/20260101/us-east-1/ec2/aws4_request";
    let header = |name: &str| (name == "authorization").then_some(scope);
    String::from_utf8(world.answer(&Request::new("/", header, form.as_bytes())).body).unwrap()
}

fn version(world: &mut World, version: &str, resolves: &str) -> Value {
    let input = json!({
        "LaunchTemplateName": GROUP, "LaunchTemplateVersion.1": version, "ResolveAlias": resolves,
    });
    let mut reply = call(world, "ec2:DescribeLaunchTemplateVersions", input);
    match reply.get_mut("launchTemplateVersionSet") {
        Some(versions) => versions[0].take(),
        None => reply["__type"].take(),
    }
}

#[test]
fn the_subnets_of_a_group_and_of_a_service_lead_to_their_zones() {
    let (mut world, _) = world_with(1);
    world.add_service(ServiceSpec { subnet_zones: Some(vec![1]), ..web(1, 1) });
    let of_group = described_group(&mut world, GROUP)["VPCZoneIdentifier"].take();
    let ids = Vec::from_iter(of_group.as_str().unwrap().split(','));
    let network = described(&mut world)["networkConfiguration"].take();
    assert_eq!(network["awsvpcConfiguration"]["subnets"], json!([ids[1]]));

    world.faults.deleted_subnets.insert(2);
    assert_eq!(
        query(&mut world, &format!("Action=DescribeSubnets&SubnetId.1={}", ids[1])),
        "<DescribeSubnetsResponse><subnetSet><item><availabilityZone>us-east-1b</availabilityZone>\
         <subnetId>subnet-00000000000000002</subnetId><vpcId>vpc-00000000000000001</vpcId></item>\
         </subnetSet></DescribeSubnetsResponse>"
    );
    let both = format!("Action=DescribeSubnets&SubnetId.1={}&SubnetId.2={}", ids[1], ids[2]);
    let refusal = "<Response><Errors><Error><Code>InvalidSubnetID.NotFound</Code>";
    assert!(query(&mut world, &both).starts_with(refusal));
    let filtered = both.replace("SubnetId", "Filter.1.Value") + "&Filter.1.Name=subnet-id";
    assert_eq!(query(&mut world, &filtered).matches("<item>").count(), 1);
}

#[test]
fn an_alias_stands_for_a_version_which_shows_only_what_it_sets() {
    let (mut world, _) = world_with(0);
    world.groups[0].template.named_as = VersionName::Default;
    world.groups[0]
        .change_template(vec![HostType { image: Some("ami-b".into()), ..real("m5.large") }]);
    world.groups[0].change_template(vec![real("m5.large"), real("c5.large")]);
    world.groups[0].use_version(2);
    let default = version(&mut world, "$Default", "");
    assert_eq!((&default["versionNumber"], &default["defaultVersion"]), (&json!(2), &json!(true)));
    assert_eq!(
        default["launchTemplateData"],
        json!({"imageId": "ami-b", "instanceType": "m5.large"})
    );
    let latest = version(&mut world, "$Latest", "");
    assert_eq!(latest["versionNumber"], 3);
    assert!(latest["launchTemplateData"]["instanceType"].is_null());
    assert_eq!(version(&mut world, "4", ""), "InvalidLaunchTemplateId.VersionNotFound");
}

#[test]
fn a_new_image_in_a_parameter_outdates_hosts_with_no_new_version() {
    let (mut world, _) = world_with(0);
    for _ in 0..2 {
        world.groups[0].publish_image();
        world.add_hosts(1);
    }
    assert_eq!(Vec::from_iter(world.hosts().iter().map(|host| host.up_to_date)), [false, true]);
    let mut image =
        |resolves| version(&mut world, "1", resolves)["launchTemplateData"]["imageId"].take();
    assert!(image("").as_str().unwrap().starts_with("resolve:ssm:"));
    let attribute = json!({"name": "ecs.ami-id", "value": image("true")});
    let hosts = described_hosts(&mut world);
    let shows = |host: usize| hosts[host]["attributes"].as_array().unwrap().contains(&attribute);
    assert_eq!((shows(0), shows(1)), (false, true));
}

#[test]
fn one_unknown_instance_type_fails_the_whole_call() {
    let (mut world, _) = world_with(0);
    let mut describe = |other: &str, size: &str| {
        let input =
            json!({"InstanceType.1": "g5.xlarge", "InstanceType.2": other, "MaxResults": size});
        call(&mut world, "ec2:DescribeInstanceTypes", input)
    };
    let types = describe("sim.2048x3840", "")["instanceTypeSet"].take();
    assert_eq!(each(&each(&types, "memoryInfo"), "sizeInMiB"), json!([16_384, 4096]));
    assert_eq!(types[0]["networkInfo"]["maximumNetworkInterfaces"], 4);
    assert_eq!(types[0]["gpuInfo"]["gpus"][0]["count"], 1);
    let refusal = describe("m9.huge", "");
    assert_eq!(refusal["__type"], "InvalidInstanceType");
    assert!(refusal["message"].as_str().unwrap().ends_with("[m9.huge]"));
    assert_eq!(describe("m5.large", "4")["__type"], "InvalidMaxResults");
}
