//! EC2's requests and replies.

use serde_json::{Value, json};

use super::{Answer, Request};
use crate::api::{Fault, TemplateVersion};
use crate::host_type::VPC;
use crate::{InstanceType, World};

impl World {
    pub(super) fn answer_ec2(&self, request: &Request) -> Result<Answer, Fault> {
        match request.operation.as_str() {
            "DescribeSubnets" => {
                let mut subnets = self.describe_subnets(&request.numbered("SubnetId"))?;
                // Unlike a list of ids, a filter may name a subnet that is gone.
                let wanted = request.numbered("Filter.1.Value");
                match request.text("Filter.1.Name") {
                    "" => {}
                    "subnet-id" => subnets.retain(|subnet| wanted.contains(&&*subnet.id)),
                    _ => {
                        let why = "The simulator has only the filter subnet-id.";
                        return Err(Fault::new("InvalidParameterValue", why));
                    }
                }
                let subnets = subnets.into_iter().map(|subnet| {
                    json!({"subnetId": subnet.id, "availabilityZone": subnet.zone, "vpcId": VPC})
                });
                Ok(json!({"subnetSet": subnets.collect::<Value>()}))
            }
            "DescribeLaunchTemplateVersions" => {
                let id = request.optional("LaunchTemplateId");
                let found = self.describe_launch_template_versions(
                    id.unwrap_or(request.text("LaunchTemplateName")),
                    &request.numbered("LaunchTemplateVersion"),
                    request.text("ResolveAlias") == "true",
                )?;
                let versions: Value = found.into_iter().map(version).collect();
                Ok(json!({"launchTemplateVersionSet": versions}))
            }
            "DescribeInstanceTypes" => {
                let size = request.optional("MaxResults").map(|size| size.parse().unwrap_or(0));
                if size.is_some_and(|size: u32| !(5..=100).contains(&size)) {
                    return Err(Fault::new("InvalidMaxResults", "MaxResults must be 5 to 100."));
                }
                let found = self.describe_instance_types(&request.numbered("InstanceType"))?;
                let types: Value = found.into_iter().map(instance_type).collect();
                Ok(json!({"instanceTypeSet": types}))
            }
            _ => Err(request.unknown()),
        }
    }
}

fn version(version: TemplateVersion<'_>) -> Value {
    json!({
        "launchTemplateId": version.template_id,
        "launchTemplateName": version.template_name,
        "versionNumber": version.number,
        "defaultVersion": version.is_default,
        "launchTemplateData": {"imageId": version.image, "instanceType": version.instance_type},
    })
}

fn instance_type(found: InstanceType<'_>) -> Value {
    let gpus = json!({
        "manufacturer": "NVIDIA",
        "count": found.gpus,
        "memoryInfo": {"sizeInMiB": found.gpu_memory_mib},
    });
    json!({
        "instanceType": found.name,
        "processorInfo": {"supportedArchitectures": [found.architecture.name()]},
        "vCpuInfo": {"defaultVCpus": found.vcpus},
        "memoryInfo": {"sizeInMiB": found.memory_mib},
        "networkInfo": {
            "maximumNetworkInterfaces": found.interfaces,
            "networkCards": [{"networkCardIndex": 0, "maximumNetworkInterfaces": found.interfaces}],
        },
        "gpuInfo": (found.gpus > 0).then(|| json!({"gpus": [gpus]})),
    })
}
