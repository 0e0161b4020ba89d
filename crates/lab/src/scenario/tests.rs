use super::*;

/// `tables` come after a service, so a bare key is that service's.
fn read(tables: &str) -> Result<Scenario, InputError> {
    Scenario::read(format!("minutes = 600\n[[service]]\nname = 'web'\n{tables}").as_bytes())
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (tables, cause) in cases {
        let error = read(tables).expect_err(cause).to_string();
        assert!(error.contains(cause) && error.len() < 1200, "{error:?} lacks {cause:?}");
    }
}

#[test]
fn every_built_in_scenario_is_read() {
    for (name, text) in Scenario::BUILT_IN {
        assert_eq!(Scenario::read(text.as_bytes()).err(), None, "{name}");
    }
}

#[test]
fn one_group_reads_the_same_in_single_and_double_brackets() {
    assert_eq!(read("[group]\nmax = 7").unwrap(), read("[[group]]\nmax = 7").unwrap());
}

#[test]
fn a_bad_value_is_refused_with_its_line() {
    check(&[
        ("[[group]]\n[[group]]\nmax = -1", "line 6, \"max = -1\": expected a number from 0"),
        ("[group]\nsize = 1", "line 5, \"size = 1\": unknown field `size`"),
        ("[group]\nname = 'a b'", "line 5, \"name = 'a b'\": expected a name"),
        ("[[hosts]]\ninstance_type = 'm5 large'", "line 5, \"instance_type = 'm5 large'\": exp"),
        ("subnet_zones = ['b']", "line 4, \"subnet_zones = ['b']\": expected a zone"),
        ("member_of = 'pool == a'", "line 4, \"member_of = 'pool == a'\": the expression"),
        ("[[fault]]\nkind = 'fire'\nat = 1", "line 5, \"kind = 'fire'\": unknown variant"),
        ("[[fault]]\nkind = 'lose'\nat = nan", "line 6, \"at = nan\": expected a number"),
        ("[[fault]]\nactions = ['ecs:ListTask']", "line 5, \"actions = ['ecs:ListTask']\": exp"),
        ("[[fault]]\nchance = 1.5", "line 5, \"chance = 1.5\": expected a chance"),
        ("[aws]\nassume.fire = true", "line 5, \"assume.fire = true\": expected one of"),
        ("[aws]\ntasks_per_minute = 0", "line 5"),
        ("task_starts = 'never'", "expected one of `succeed`, `fail`, `hang`"),
        ("gpus = 0.5", "expected a number, \"all\", or a share"),
        ("gpus = { memory = 0 }", "expected a number from 1"),
        ("uses = { mem = 1 }", "expected `cpu` or `memory`"),
        ("tags = { ballast.move = 'never' }", "a key with a dot needs quotes"),
        ("tags = { size = 2 }", "a tag's value needs quotes"),
        ("requires.capability = 'a.b'", "expected a capability"),
        ("[group]\ntemplate_version = 'latest'", "`number`, `$Latest`, `$Default`"),
        ("[[hosts]]\nimage = 'al2023'", "expected an image"),
        ("[[job]]\ncpu = 1\nmemory = 1\nstarted_by = '{host}'", "or {instance} for the host's id"),
    ]);
}

#[test]
fn keys_that_contradict_each_other_are_refused() {
    let job = |keys| format!("[[job]]\ncpu = 1\nmemory = 1\n{keys}");
    let fault = |kind, keys| format!("[[fault]]\nkind = '{kind}'\nat = 5\n{keys}");
    let shares = |list| format!("capacity_providers = [{list}]\n[group]\ncapacity_provider = 'a'");
    check(&[
        ("[[group]]\n[[group]]", "[[group]] number 2: each group after the first needs a name"),
        ("[[group]]\nname = 'a'\n[[group]]\nname = 'a'", "an earlier group has its name"),
        ("[[hosts]]\n[[hosts]]\ngroup = 'a'", "[[hosts]] number 2 names the group \"a\", but"),
        ("[[hosts]]\ntrunking = true", "needs an instance_type"),
        ("[[hosts]]\ninstance_type = 'm9.huge'", "cpu and memory for the type \"m9.huge\""),
        ("fargate = true\ntask_starts = 'fail'", "is on Fargate"),
        ("daemon = true\non_hosts = [1]", "is a daemon"),
        ("[[hosts]]\ncpu = 0", "above 0"),
        ("[[hosts]]\nat = 5\ncount = 1", "no starting count"),
        ("[[hosts]]\nat = 600", "minute 600 never comes"),
        ("[[hosts]]\noutside = 'ec2'", "needs a count"),
        ("[[hosts]]\ncount = 1\nzone = 'us-east-1d'", "a zone that its group doesn't span"),
        ("[group]\nfirst_zone = 'us-east-1y'", "zones go beyond the last"),
        ("[[hosts]]\nattributes = { 'ecs.os-type' = 'x' }", "which only ECS can"),
        ("[[hosts]]\njoins = false", "never joins, so it needs an at"),
        ("[group]\nschedule = [{ at = 5, min = 101 }]", "a min above its max"),
        ("[group]\nschedule = [{ at = 600, min = 1 }]", "minute 600 never comes"),
        ("[group]\nlatest_template = true\ntemplate_version = 'number'", "has both"),
        ("[group]\nlatest_template = true\ntemplate_steps = [{ at = 5, version = 1 }]", "$Latest"),
        ("[group]\ntemplate_steps = [{ at = 5, version = 2 }]\n[[hosts]]\nat = 6", "made by then"),
        (&format!("launch_type = true\n{}", shares("{ name = 'a' }")), "has both launch_type"),
        ("fargate = true\ndaemon = true", "is on Fargate"),
        ("capacity_providers = [{ name = 'managed-instances' }]", "which no group has"),
        ("[group]\ncapacity_provider = 'managed-instances'", "of ECS Managed Instances"),
        ("bake_minutes = 5", "but rolling deployments"),
        ("daemon = true\nzone_rebalancing = true", "is a daemon"),
        ("deployments = [{ at = 5, fail_at = 4 }]", "out of order"),
        ("deployments = [{ at = 5, roll_back_at = 700 }]", "minute 700 never comes"),
        (&shares("{ name = 'b' }"), "provider \"b\", which no group has"),
        (&shares("{ name = 'a' }, { name = 'a' }"), "provider \"a\" twice"),
        (&shares("{ name = 'a', weight = 0 }"), "a weight above 0"),
        (&job("host = 1\nevery = 5"), "[[job]] number 1 has a host"),
        (&job("minutes = 5\nmax_minutes = 4"), "has max_minutes"),
        (&job("capacity_provider = 'a'"), "a capacity provider that no group has"),
        (&job("until = 5"), "needs every"),
        (&fault("lose", "until = 9"), "can have no until"),
        (&fault("disconnect", "until = 5"), "later than its at"),
        (&fault("launches-fail", "hosts = [1]"), "can have no hosts"),
        (
            &fault("launches-fail", "count = 1"),
            "can have no count: its kind takes at, until, group",
        ),
        (&fault("lose", "hosts = [1]\ncount = 1"), "both hosts and a count"),
        (&fault("lose", "count = 0"), "a count above 0"),
        (&fault("set-desired", ""), "needs a count"),
        (&fault("suspend", ""), "needs a process"),
        (&fault("disconnect", "every = 5"), "can have no every"),
        (&fault("calls-fail", ""), "exactly one key of these: actions, chance"),
        (&fault("calls-denied", "actions = []"), "an empty list"),
        (&fault("unlist", ""), "leaves the scaler no group"),
        (&fault("tasks-fail-to-start", "service = 'api'"), "a service that is not defined"),
        (&fault("launches-never-join", "zone = 'us-east-1d'"), "its group doesn't span"),
        (&fault("launches-never-join", "zone = 'us-east-1a'\ncount = 1"), "a zone and a count"),
        (&fault("lose", "group = 'a'"), "no group has that name"),
    ]);
}

#[test]
fn what_passes_a_limit_is_refused() {
    let job = |keys| format!("[[job]]\ncpu = 1\nmemory = 1\nevery = 1\n{keys}");
    check(&[
        (&"[[group]]\n".repeat(21), "1 to 20"),
        ("[[group]]\nmax = 5000\n[[group]]\nname = 'b'", "5100 hosts; the limit is 5000"),
        (&"[[fault]]\nkind = 'lose'\nat = 1\n".repeat(1001), "1001 faults"),
        (&"[[fault]]\nkind = 'lose'\nat = 0\nevery = 1\n".repeat(200), "120000 repeats of faults"),
        ("[[fault]]\nkind = 'register-again'\nat = 0\nevery = 5", "120 repeats of register-again"),
        ("member_of = 'attribute:a =~ x{4000}'", "a pattern that the simulator can't read"),
        (&job("count = 200\nminutes = 1"), "120000 tasks of jobs;"),
        (&job("count = 10"), "6000 tasks of jobs at once"),
        (&format!("member_of = '{}'", "(".repeat(100_000)), "over 2000 characters"),
        (&format!("[[hosts]]\ncapabilities = [{}]", "'a',".repeat(11)), "has over 10"),
    ]);
    assert_eq!(read(&job("count = 10\nminutes = 500")).err(), None);
}

#[test]
fn the_clock_starts_at_the_scenarios_time() {
    let start = |value: &str| {
        let scenario = Scenario::parse(&format!("minutes = 1\nstarts_at = {value}"))?;
        let time = ballast_sim::virtual_time(async { scenario.sim(1).time() });
        Ok::<_, InputError>(time.to_string())
    };
    for (value, time) in [
        ("'08:30'", "2026-01-01T08:30:00Z"),
        ("08:30:00", "2026-01-01T08:30:00Z"),
        ("'00:30+01:00'", "2026-01-01T23:30:00Z"),
        ("2027-03-28", "2027-03-28T00:00:00Z"),
        ("2027-03-28T08:30:00+02:00", "2027-03-28T06:30:00Z"),
        ("'28 Mar 2027 8:30 PM'", "2027-03-28T20:30:00Z"),
    ] {
        assert_eq!(start(value).as_deref(), Ok(time), "{value}");
    }
    for (value, cause) in [
        ("8", "expected a time such as"),
        ("'noon'", "expected a time such as"),
        ("'01/02/2026 08:00'", "two ways"),
        ("9999-12-30", "a year from 2000 to 2199"),
    ] {
        assert!(start(value).unwrap_err().to_string().contains(cause), "{value}");
    }
}
