//! The hours in which tasks may be moved, as in `Mon-Fri 20:00-06:00 + Sat-Sun Europe/Berlin`.
//!
//! ECS allows no comma or `*` in a tag, so this is not cron.

use std::fmt;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};

const DAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const MINUTES_IN_A_DAY: i64 = 24 * 60;
/// Hours repeat weekly. Where the zones of two differ, the clocks can shift them for a while.
const SEARCHED: SignedDuration = SignedDuration::from_hours(15 * 24);

/// When something is allowed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hours {
    Always,
    Never,
    Weekly { text: String, ranges: Vec<Range>, zone: TimeZone },
}

/// One range of the clock, on each of some days.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Range {
    /// The first and the last day on which it starts. Monday is 0.
    days: (usize, usize),
    /// Minutes from the start of that day. The end is in the next day if it passes midnight.
    minutes: (i64, i64),
}

impl Hours {
    /// What [`Self::parse`] accepts.
    pub const FORMAT: &str = "always, never, or [DAYS] [HH:MM-HH:MM], several joined by +, then a \
                              time zone, such as Mon-Fri 20:00-06:00 + Sat-Sun Europe/Berlin";

    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("always") {
            return Some(Self::Always);
        } else if text.eq_ignore_ascii_case("never") {
            return Some(Self::Never);
        }
        // The zone comes off first, as some have a plus in their name.
        let zoned = text.rsplit_once(char::is_whitespace);
        let zoned = zoned.and_then(|(ranges, name)| Some((ranges, TimeZone::get(name).ok()?)));
        let (ranges, zone) = zoned.unwrap_or((text, TimeZone::UTC));
        let ranges = ranges.split('+').map(Range::parse).collect::<Option<_>>()?;
        Some(Self::Weekly { text: text.to_owned(), ranges, zone })
    }

    pub fn allow(&self, time: Timestamp) -> bool {
        self.next_from(time) == Some(time)
    }

    /// The first time, from `time` on, that all of these allow.
    pub fn next_in_all(all: &[&Self], time: Timestamp) -> Option<Timestamp> {
        let mut next = time;
        while next.duration_since(time) < SEARCHED {
            let from = next;
            next = all.iter().try_fold(from, |time, hours| hours.next_from(time))?;
            if next == from {
                return Some(next);
            }
        }
        None
    }

    fn next_from(&self, time: Timestamp) -> Option<Timestamp> {
        let Self::Weekly { ranges, zone, .. } = self else {
            return (*self == Self::Always).then_some(time);
        };
        // Yesterday's range may still last, and a change of the clocks can swallow next week's.
        let today = zone.to_datetime(time).date();
        let dates = (-1..=14).filter_map(|days| today.checked_add(days.days()).ok());
        let periods = dates.flat_map(|date| ranges.iter().filter_map(move |it| it.on(date, zone)));
        periods.map(|(start, end)| (start.max(time), end)).filter(|(a, b)| a < b).min().unzip().0
    }
}

impl fmt::Display for Hours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Always => "always",
            Self::Never => "never",
            Self::Weekly { text, .. } => text,
        })
    }
}

impl Range {
    fn parse(text: &str) -> Option<Self> {
        let (every_day, all_day) = ((0, 6), (0, MINUTES_IN_A_DAY));
        let (days, minutes) = match Vec::from_iter(text.split_whitespace())[..] {
            [one] if one.contains(':') => (every_day, minutes(one)?),
            [one] => (days(one)?, all_day),
            [first, second] => (days(first)?, minutes(second)?),
            _ => return None,
        };
        Some(Self { days, minutes })
    }

    /// Its start and its end, if it starts on this date.
    fn on(&self, date: Date, zone: &TimeZone) -> Option<(Timestamp, Timestamp)> {
        let (day, (first, last)) = (date.weekday().to_monday_zero_offset() as usize, self.days);
        let after_first = |day: usize| (day + DAYS.len() - first) % DAYS.len();
        let at = |minute: i64| {
            let on_the_clock = date.to_datetime(Time::MIN).checked_add(minute.minutes()).ok()?;
            zone.to_timestamp(on_the_clock).ok()
        };
        (after_first(day) <= after_first(last))
            .then(|| at(self.minutes.0).zip(at(self.minutes.1)))?
    }
}

fn days(text: &str) -> Option<(usize, usize)> {
    let day = |name: &str| DAYS.iter().position(|day| day.eq_ignore_ascii_case(name));
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    day(first).zip(day(last))
}

fn minutes(text: &str) -> Option<(i64, i64)> {
    let minute = |text: &str| match text {
        "24:00" => Some(MINUTES_IN_A_DAY),
        _ => Some(Time::strptime("%H:%M", text).ok()?.duration_since(Time::MIN).as_mins()),
    };
    let (start, end) = text.split_once('-')?;
    let (start, end) = (minute(start)?, minute(end)?);
    // Equal ends could mean a whole day or none of it.
    (start != end && start < MINUTES_IN_A_DAY)
        .then_some((start, if end < start { end + MINUTES_IN_A_DAY } else { end }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(all: &[&str], from: &str) -> Option<String> {
        let all = Vec::from_iter(all.iter().map(|text| Hours::parse(text).unwrap()));
        let next = Hours::next_in_all(&Vec::from_iter(&all), format!("{from}Z").parse().unwrap());
        next.map(|time| time.strftime("%F %R").to_string())
    }

    /// 1 January 2027 is a Friday.
    #[test]
    fn the_next_allowed_time() {
        let nights = "Mon-Fri 20:00-06:00 + Sun Europe/Berlin";
        for (hours, from, expected) in [
            ("Always", "2027-01-01 12:00", "2027-01-01 12:00"),
            (nights, "2027-01-01 12:00", "2027-01-01 19:00"),
            // Friday's night lasts into Saturday, and Monday's early hours are nobody's.
            (nights, "2027-01-02 04:59", "2027-01-02 04:59"),
            (nights, "2027-01-02 05:00", "2027-01-02 23:00"),
            (nights, "2027-01-04 01:00", "2027-01-04 19:00"),
            (nights, "2027-07-02 12:00", "2027-07-02 18:00"),
            ("sat-MON", "2027-01-04 23:59", "2027-01-04 23:59"),
            ("Sat-Mon", "2027-01-05 00:00", "2027-01-09 00:00"),
            ("9:00-10:00+22:00-24:00", "2027-01-01 10:00", "2027-01-01 22:00"),
            ("01:00-02:00 Etc/GMT+5", "2027-01-01 00:00", "2027-01-01 06:00"),
            // The clocks skip this whole range on 28 March.
            ("Sun 02:00-03:00 Europe/Berlin", "2027-03-22 00:00", "2027-04-04 00:00"),
        ] {
            assert_eq!(next(&[hours], from).as_deref(), Some(expected), "{hours} from {from}");
        }
    }

    #[test]
    fn several_hours_must_all_allow_it() {
        let from = "2027-01-01 12:00";
        assert_eq!(next(&["20:00-06:00", "Sun"], from).as_deref(), Some("2027-01-03 00:00"));
        assert_eq!(next(&["20:00-06:00", "06:00-20:00"], from), None);
        assert_eq!(next(&["always", "never"], from), None);
    }

    #[test]
    fn what_is_not_hours_is_refused() {
        for text in [
            "",
            "UTC",
            "nights",
            "Mon +",
            "Mon Tue",
            "Mon-Fri 20-06",
            "20:00-20:00",
            "24:00-06:00",
            "20:00-25:00",
            "20:00-06:00 Mon",
            "Mon Europe/Atlantis",
            "Mon Europe/Berlin + Tue",
        ] {
            assert_eq!(Hours::parse(text), None, "{text:?}");
        }
    }
}
