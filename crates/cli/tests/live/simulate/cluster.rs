//! `ballast simulate --cluster`.

use ballast_sim::{
    GROUP, HostType, ManagedScaling, Placement, ProviderShare, ServiceSpec, TaskSpec, World,
};
use serde_json::{Value, json};

use super::with_files;
use crate::support::{Account, deploy, run, shop};

#[test]
fn a_live_cluster_is_copied_and_left_alone() {
    let account = Account::new(|world| {
        shop(world);
        let extra = world.add_hosts(3);
        world.run_job(&extra[0], TaskSpec::sized(128, 128), None);
    });
    let direct = account.run("simulate --json").json()[0]["runs"][0].clone();
    assert_eq!((&direct["first_hosts"], &direct["last_hosts"]), (&6.into(), &2.into()));
    assert_only_read(&account);
}

#[track_caller]
fn assert_only_read(account: &Account) {
    let reads = |action: &str| [":List", ":Describe", ":Get"].iter().any(|v| action.contains(v));
    assert!(account.world().record.calls.keys().all(|(_, action)| reads(action)));
}

/// Three groups, of which Ballast is deployed for the first. The last has no host.
fn production(world: &mut World) {
    deploy(world, &[]);
    let unlisted =
        HostType { name: "m7i.xlarge".into(), interfaces: 3, ..HostType::sized(4096, 3840) };
    let gpu = HostType::named("g4dn.xlarge").unwrap().with_attribute("pool", "gpu");
    for (name, kind, hosts) in
        [(GROUP, &unlisted, 3), ("GPU (eu)", &gpu, 2), ("spot", &unlisted, 0)]
    {
        let group = world.group_named(name);
        (group.types, group.zones) = (vec![kind.clone()], 2);
        group.capacity_provider = Some(name[..3].to_lowercase());
        world.add_hosts_to(name, hosts);
    }
    world.groups[0].managed = Some(ManagedScaling::new(0));
    let on = |provider: &str, service| ServiceSpec {
        providers: vec![ProviderShare { provider: provider.into(), base: 1, weight: 0 }],
        ..service
    };
    let member_of =
        |text: &str, service| ServiceSpec { member_of: vec![text.parse().unwrap()], ..service };
    let service = |name, tasks| ServiceSpec::new(name, tasks, TaskSpec::sized(256, 512));
    let mut web = service("web", 4);
    web.task.awsvpc = true;
    world.add_service(on("dem", web));
    let packed = ServiceSpec { placement: Placement::Binpack, ..service("model", 2) };
    world.add_service(member_of("attribute:pool == gpu", packed));
    world.add_service(on("spo", service("nightly", 0)));
    world.add_service(member_of("attribute:ecs.ami-id exists", service("audit", 1)));
}

#[test]
fn each_group_of_a_cluster_is_copied_with_its_own_hosts_and_services() {
    let account = Account::new(production);
    let shown = account.run("simulate --show");
    assert_eq!((shown.code, &*shown.err), (0, ""));
    insta::assert_snapshot!(shown.out);

    let args = "--json --headroom 0 --modes direct";
    let runs = account.run(&format!("simulate {args}")).json()[0]["runs"].take();
    let last =
        ["demo-hosts", "GPU--eu-", "spot"].map(|name| &runs[0]["groups"][name]["last_hosts"]);
    assert_eq!((json!(last), &runs[0]["seconds_without_room"]), (json!([2, 1, 0]), &json!(0)));
    let from_file = with_files(&format!("simulate a.toml {args}"), &[("a.toml", &shown.out)]).0;
    assert_eq!(from_file.json()[0]["runs"], runs);
}

#[test]
fn with_one_group_chosen_the_others_hosts_stay() {
    let shown = Account::new(production).run("simulate --show --group demo-hosts").out;
    assert_eq!((shown.matches("[[group]]").count(), shown.matches("outside").count()), (1, 1));
    assert!(shown.contains("other capacity providers are not simulated: nightly."), "{shown}");
}

/// Six hosts, of which two went half an hour ago. Later, web had 12 tasks for five minutes.
fn with_a_past(world: &mut World) {
    (world.groups[0].types, world.groups[0].hook) =
        (vec![HostType::named("m5.large").unwrap()], None);
    let hosts = world.add_hosts(6);
    world.add_service_on(ServiceSpec::new("web", 4, TaskSpec::sized(512, 512)), &hosts[..4]);
    world.add_service(ServiceSpec::new("idle", 0, TaskSpec::sized(512, 512)));
    world.live_through(25 * 60);
    hosts[4..].iter().for_each(|host| world.terminate(host, true));
    world.live_through(10 * 60);
    world.set_desired("web", 12);
    world.live_through(5 * 60);
    world.set_desired("web", 4);
    // Until just after ECS has published, so that the new service has no point for a minute.
    world.live_through(15 * 60 + 2);
    world.add_service(ServiceSpec::new("new", 1, TaskSpec::sized(1, 1)));
}

#[test]
fn the_history_is_replayed_and_priced_beside_what_really_ran() {
    let account = Account::new(with_a_past);
    // CloudWatch's pages then end in the middle of a service.
    account.world().faults.short_page = 0.9;
    // Ballast reads only the first page of groups, and takes the rest for deleted.
    account.world().unknowns.group_pages_can_be_short = false;
    let report = account.run("simulate --history 40m --price m5.large=0.1 --json").json()[0].take();
    let figure = |of: &Value, key: &str| of[key].as_f64().unwrap();
    // The period ends at the last whole minute, so the two hosts have about 10 minutes of it.
    let host_minutes = figure(&report["actual"], "host_seconds") / 60.0;
    assert!((179.0..=183.0).contains(&host_minutes), "{report}");
    let real = figure(&report["actual"], "dollars_per_month");
    assert!((real - host_minutes / 40.0 * 73.0).abs() < 0.01, "{report}");

    let runs = report["runs"].as_array().unwrap();
    let [direct, _, _, managed, _consolidate] = &runs[..] else { panic!("{report}") };
    assert!(figure(direct, "launches") > 0.0, "the rise to 12 tasks was not replayed: {direct}");
    assert!((figure(managed, "dollars_per_month") - 4.0 * 73.0).abs() < 0.01, "{managed}");
    let saved = 100.0 * (1.0 - figure(direct, "dollars_per_month") / real);
    assert!(saved > 20.0 && (figure(direct, "saved_percent") - saved).abs() < 0.01, "{direct}");
    assert!(report["guesses"].to_string().contains("today's stand, for: new."), "{report}");
    assert_only_read(&account);
}

#[test]
fn without_prices_the_saving_is_in_vcpu_hours_and_the_chart_has_clock_times() {
    let (account, directory) = (Account::new(with_a_past), tempfile::tempdir().unwrap());
    let mut command = account.command("simulate --history 40m --modes managed --chart a.svg");
    let ran = run(command.current_dir(&directory), "");
    let rows = Vec::from_iter(ran.screen(0).lines().skip(1).take(3));
    assert_eq!(rows[0], "MODE             VCPU-H  SAVED  MOVED/DAY  WAITED/DAY  CUT");
    assert!(
        rows[1].starts_with("really ran       6  ") && rows[2].starts_with("managed (model)  5  ")
    );
    let chart = std::fs::read_to_string(directory.path().join("a.svg")).unwrap();
    assert!(chart.contains("really ran") && chart.contains("time (UTC)"));
}

#[test]
fn a_history_that_cannot_be_had_or_priced_says_why() {
    let account = Account::new(with_a_past);
    let error = |args: &str| account.run(&format!("simulate --history {args}")).error().to_owned();
    let typo = "no host is a \"m5.lage\"; prices can be for demo-hosts/m5.large, m5.large";
    assert_eq!(error("1h --price m5.lage=1"), typo);
    assert_eq!(account.world().record.calls_to("cloudwatch:"), 0);
    assert_eq!(
        error("1h --price m5.large=-1"),
        "--price: expected dollars an hour, from 0 to 10000"
    );
    account.deny("cloudwatch:GetMetricData");
    assert_eq!(error("1h"), "these credentials are not allowed cloudwatch:GetMetricData");

    let ran = Account::new(shop).run("simulate --history 7d");
    assert!(ran.error().starts_with("CloudWatch has no LiveTaskCount for any"), "{ran}");
    for time in ["15d", "7", "-1d", "1mo"] {
        let ran = account.run(&format!("simulate --history={time}"));
        assert!(ran.code == 2 && ran.err.contains("expected a time from 10m to 14d"), "{ran}");
    }
}
