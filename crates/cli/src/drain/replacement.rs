//! Between two terminations: waiting until the group and the services are whole again.

use std::time::Duration;

use ballast_aws::Error;
use ballast_aws::operator::Operator;
use ballast_core::model::{Group, Service, Snapshot};
use tokio::time::{Instant, sleep};

/// Each look reads every host of the cluster.
const POLL: Duration = Duration::from_secs(10);

/// What is still missing when the time is up. `None` once the group's hosts have all registered,
/// and each of the services runs as many tasks as `before`, or as it now wants.
pub(super) async fn why_still_short(
    operator: &Operator,
    group: &str,
    before: &[Service],
    deadline: Option<Instant>,
) -> Result<Option<String>, Error> {
    let limit = Instant::now() + Group::REGISTERS_WITHIN.unsigned_abs();
    let limit = deadline.map_or(limit, |deadline| deadline.min(limit));
    loop {
        let missing = match missing_host(operator, group).await? {
            None => missing_tasks(operator, before).await?,
            some => some,
        };
        if missing.is_none() || Instant::now() >= limit {
            return Ok(missing);
        }
        sleep(POLL).await;
    }
}

async fn missing_host(operator: &Operator, name: &str) -> Result<Option<String>, Error> {
    let seen = Snapshot { hosts: operator.hosts().await?, ..Snapshot::default() };
    let Some((mut group, _)) = operator.find_group(name).await? else {
        return Ok(Some(format!("The group {name} has gone.")));
    };
    if !seen.awaits_hosts(&group) {
        return Ok(None);
    }
    operator.read_launches(&mut group).await?;
    Ok(Some(match group.launches.latest_failure {
        Some(why) => format!("A launch in {name} failed: {why}"),
        None => format!("A new instance of {name} has not joined the cluster."),
    }))
}

async fn missing_tasks(operator: &Operator, before: &[Service]) -> Result<Option<String>, Error> {
    let names = Vec::from_iter(before.iter().map(|service| service.name.clone()));
    let is_short = |now: &&Service| {
        let ran_more = |then: &Service| then.name == now.name && then.running > now.running;
        now.running < now.desired && before.iter().any(ran_more)
    };
    Ok(operator.services_named(&names).await?.iter().find(is_short).map(|service| {
        format!("{} runs only {} of its {} tasks.", service.name, service.running, service.desired)
    }))
}

#[cfg(test)]
mod tests {
    use ballast_core::settings::{DrainSettings, Variables};
    use ballast_lab::WIRING;
    use ballast_sim::{GROUP, ServiceSpec, Sim, TaskSpec, World, virtual_time};

    use super::*;

    /// The answer, and the seconds that it took. Before the change, one host ran 4 tasks of `web`.
    fn wait(change: fn(&mut World)) -> (Option<String>, u64) {
        virtual_time(async {
            let sim = Sim::new(1);
            sim.world().add_hosts(1);
            change(&mut sim.world());
            let lookup = |name: &str| WIRING.iter().find(|v| v.0 == name).map(|v| v.1.to_owned());
            let cluster = DrainSettings::read(Variables(&lookup)).unwrap().cluster;
            let operator = Operator::new(&sim.config("operator"), &cluster);
            let before = [Service { name: "web".into(), running: 4, ..Service::default() }];
            let why = Box::pin(why_still_short(&operator, GROUP, &before, None)).await.unwrap();
            (why, sim.world().now())
        })
    }

    #[test]
    fn it_waits_until_the_new_host_has_registered() {
        assert!(matches!(wait(|world| world.groups[0].resize(2)), (None, 90..=105)));
    }

    #[test]
    fn it_gives_up_on_a_host_that_does_not_come() {
        let failing = wait(|world| {
            world.groups[0].launches_fail = true;
            world.groups[0].resize(2);
        });
        assert!(failing.0.unwrap().contains("no capacity"));
        let lost = wait(|world| {
            world.groups[0].launches_that_never_join = 1;
            world.groups[0].resize(2);
        });
        assert!(lost.0.unwrap().contains("not joined"));
    }

    #[test]
    fn a_service_must_be_no_shorter_than_before() {
        fn web(world: &mut World, tasks: u32, cpu: u32) {
            world.add_service(ServiceSpec::new("web", tasks, TaskSpec::sized(cpu, 128)));
        }
        assert_eq!(wait(|world| web(world, 4, 1024)).0.unwrap(), "web runs only 2 of its 4 tasks.");
        assert_eq!(wait(|world| web(world, 9, 512)).0, None);
        assert_eq!(wait(|world| web(world, 2, 1024)).0, None);
    }
}
