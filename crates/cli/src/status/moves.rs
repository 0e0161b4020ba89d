//! When tasks may be moved by choice: `MOVE_TASKS_DURING`, and the services' tags.

use ballast_core::hours::Hours;
use ballast_core::model::{MOVE_TAG, Service};
use jiff::Timestamp;
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Moves {
    /// `MOVE_TASKS_DURING`.
    during: String,
    #[serde(flatten)]
    allowed: Allowed,
    /// Those that have the tag.
    services: Vec<Tagged>,
}

#[derive(Serialize)]
struct Tagged {
    service: String,
    tag: String,
    /// A tag that is not counts as `never`.
    valid: bool,
    /// By both the tag and `MOVE_TASKS_DURING`.
    #[serde(flatten)]
    allowed: Allowed,
}

#[derive(Serialize)]
struct Allowed {
    allowed_now: bool,
    /// The time of the report if that is now, and `None` for never.
    next_allowed: Option<Timestamp>,
}

impl Allowed {
    fn by(hours: &[&Hours], now: Timestamp) -> Self {
        let next_allowed = Hours::next_in_all(hours, now);
        Self { allowed_now: next_allowed == Some(now), next_allowed }
    }

    fn in_words(&self) -> String {
        match self.next_allowed {
            _ if self.allowed_now => "allowed now".to_owned(),
            Some(next) => format!("next allowed at {next:.0}"),
            None => "never allowed".to_owned(),
        }
    }
}

impl Moves {
    pub(super) fn new(during: &Hours, services: &[Service], now: Timestamp) -> Self {
        let tagged = |service: &Service| {
            let tag = service.move_tag.clone()?;
            let allowed = Allowed::by(&[during, &service.move_hours()], now);
            let valid = Hours::parse(&tag).is_some();
            Some(Tagged { service: service.name.clone(), tag, valid, allowed })
        };
        let mut services = Vec::from_iter(services.iter().filter_map(tagged));
        // A mistake must not be among the lines that are left out.
        services.sort_by_key(|it| (it.valid, it.service.clone()));
        Self { during: during.to_string(), allowed: Allowed::by(&[during], now), services }
    }

    /// One for the cluster, then one for each tagged service. None if nothing limits the hours.
    pub(super) fn lines(&self) -> Vec<String> {
        let Self { during, allowed, services } = self;
        if services.is_empty() && *during == Hours::Always.to_string() {
            return Vec::new();
        }
        let of_service = |Tagged { service, tag, valid, allowed }: &Tagged| {
            let fault = if *valid { "" } else { ", which can't be read" };
            format!("{service}: {} ({MOVE_TAG} is {tag:?}{fault})", allowed.in_words())
        };
        let of_cluster =
            format!("The cluster: {} (MOVE_TASKS_DURING is {during:?})", allowed.in_words());
        [of_cluster].into_iter().chain(services.iter().map(of_service)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(during: &str, tags: &[(&str, &str)]) -> Vec<String> {
        let service = |&(name, tag): &(&str, &str)| Service {
            name: name.into(),
            move_tag: Some(tag.into()),
            ..Service::default()
        };
        let services = Vec::from_iter(tags.iter().map(service).chain([Service::default()]));
        let monday_noon = "2026-03-02T12:00:00Z".parse().unwrap();
        Moves::new(&Hours::parse(during).unwrap(), &services, monday_noon).lines()
    }

    #[test]
    fn a_service_waits_for_both_its_tag_and_the_setting() {
        let tags = [("api", "Sat-Sun"), ("ledger", "09:00-17:00"), ("web", "at night")];
        assert_eq!(
            lines("20:00-06:00", &tags),
            [
                r#"The cluster: next allowed at 2026-03-02T20:00:00Z (MOVE_TASKS_DURING is "20:00-06:00")"#,
                r#"web: never allowed (ballast.move is "at night", which can't be read)"#,
                r#"api: next allowed at 2026-03-07T00:00:00Z (ballast.move is "Sat-Sun")"#,
                r#"ledger: never allowed (ballast.move is "09:00-17:00")"#,
            ]
        );
        assert_eq!(
            lines("always", &tags)[3],
            r#"ledger: allowed now (ballast.move is "09:00-17:00")"#
        );
    }

    #[test]
    fn nothing_is_said_if_nothing_limits_the_hours() {
        assert_eq!(lines("always", &[]), [""; 0]);
    }
}
