//! Moments in UTC, and resets by the calendar.

use std::{
    fmt,
    ops::{Add, Sub},
    str::FromStr,
    sync::LazyLock,
    time::Duration,
};

use cellmesh_proto::{Micros, SECOND};
use jiff::{Timestamp, civil, tz::TimeZoneDatabase};

use crate::{Data, blueprint::micros};

/// The last second of the year 9998, so that each time has a next reset.
const LAST: Micros = 253_370_764_799 * SECOND;

/// A moment. Clients get it as microseconds since the Unix epoch. The default is the epoch.
///
/// It is written and parsed as in RFC 3339. Arithmetic stops at 1970 and at the end of 9998.
///
/// ```
/// use cellmesh::prelude::*;
///
/// let launch: Time = "2031-03-01T09:00:00+09:00".parse().unwrap();
/// assert_eq!((launch + Duration::from_secs(90)).to_string(), "2031-03-01T00:01:30Z");
/// ```
#[derive(Data, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub(crate) u64);

impl Time {
    /// The moment `since_epoch` after the start of 1970.
    pub fn from_unix(since_epoch: Duration) -> Self {
        Self(micros(since_epoch).min(LAST))
    }

    /// The time since the start of 1970.
    pub fn unix(self) -> Duration {
        Duration::from_micros(self.0)
    }

    /// The time since `earlier`, or zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        self.unix().saturating_sub(earlier.unix())
    }

    fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.0.min(LAST).cast_signed())
            .expect("it is before the year 9999")
    }

    fn of(timestamp: Timestamp) -> Self {
        Self(timestamp.as_microsecond().try_into().unwrap_or(0))
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self::from_unix(self.unix().saturating_add(span))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self::from_unix(self.unix().saturating_sub(span))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.timestamp(), f)
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse()
            .map(Self::of)
            .map_err(|error| format!("expected a time such as 2031-03-01T09:00:00Z: {error}"))
    }
}

/// A day of the week.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Weekday {
    Monday,
    Tuesday,
    Wednesday,
    Thursday,
    Friday,
    Saturday,
    Sunday,
}

/// A time of day in a named zone at which a game's day or week begins.
///
/// A reset comes exactly once on each of its days, even when the clocks change. If they skip its
/// time, it comes later by the length of the skip. If they show its time twice, it comes the first
/// time. The zones' rules are built into the game, so every pod agrees.
///
/// ```
/// use cellmesh::{Reset, Time};
///
/// const DAY: Reset = Reset::daily("Asia/Seoul", 4, 0);
///
/// let noon: Time = "2031-03-01T12:00:00+09:00".parse().unwrap();
/// assert_eq!(DAY.last(noon).to_string(), "2031-02-28T19:00:00Z");
/// assert_eq!(DAY.next(noon).to_string(), "2031-03-01T19:00:00Z");
/// assert_eq!(DAY.date(noon), "2031-03-01");
/// ```
///
/// # Panics
/// The methods that take a time panic if the IANA database has no such zone.
#[derive(Clone, Copy, Debug)]
pub struct Reset {
    zone: &'static str,
    clock: civil::Time,
    weekday: Option<Weekday>,
}

impl Reset {
    /// Each day at this time.
    ///
    /// # Panics
    /// If the time is not between 00:00 and 23:59.
    pub const fn daily(zone: &'static str, hour: u8, minute: u8) -> Self {
        assert!(hour < 24 && minute < 60, "a reset is from 00:00 to 23:59");
        Self {
            zone,
            clock: civil::time(hour.cast_signed(), minute.cast_signed(), 0, 0),
            weekday: None,
        }
    }

    /// As [`daily`](Self::daily), on one day of the week.
    pub const fn weekly(zone: &'static str, weekday: Weekday, hour: u8, minute: u8) -> Self {
        Self {
            weekday: Some(weekday),
            ..Self::daily(zone, hour, minute)
        }
    }

    /// The latest reset that is not after a time.
    pub fn last(self, time: Time) -> Time {
        self.around(time)
            .take_while(|(_, reset)| *reset <= time)
            .last()
            .unwrap_or_default()
            .1
    }

    /// The first reset after a time.
    pub fn next(self, time: Time) -> Time {
        self.around(time)
            .find(|(_, reset)| *reset > time)
            .map_or(Time(Micros::MAX), |(_, reset)| reset)
    }

    /// The zone's date of the [last](Self::last) reset, such as `2031-03-01`: a name for a day or a
    /// season.
    pub fn date(self, time: Time) -> String {
        self.around(time)
            .take_while(|(_, reset)| *reset <= time)
            .last()
            .unwrap_or_default()
            .0
            .to_string()
    }

    /// The resets from nine days before `time` until nine days after it, each with its date in the
    /// zone.
    fn around(self, time: Time) -> impl Iterator<Item = (civil::Date, Time)> {
        static ZONES: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);
        let zone = ZONES
            .get(self.zone)
            .unwrap_or_else(|_| panic!("there is no time zone `{}`", self.zone));

        let first = zone
            .to_datetime(time.timestamp())
            .date()
            .saturating_sub(jiff::Span::new().days(9));
        let is_its_day = move |date: &civil::Date| {
            self.weekday
                .is_none_or(|weekday| weekday as i8 == date.weekday().to_monday_zero_offset())
        };
        let dates = first
            .series(jiff::Span::new().days(1))
            .take(19)
            .filter(is_its_day);
        dates.filter_map(move |date| {
            Some((
                date,
                Time::of(zone.to_timestamp(date.to_datetime(self.clock)).ok()?),
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resets(reset: Reset, from: &str) -> Vec<String> {
        let all = std::iter::successors(Some(from.parse::<Time>().unwrap()), |time| {
            Some(reset.next(*time))
        });
        all.skip(1)
            .take(3)
            .inspect(|time| assert_eq!(reset.last(*time), *time))
            .map(|it| it.to_string())
            .collect()
    }

    #[test]
    fn a_reset_comes_once_a_day_when_the_clocks_skip_it_or_show_it_twice() {
        let reset = Reset::daily("Europe/Berlin", 2, 30);
        let spring = [
            "2030-03-30T01:30:00Z",
            "2030-03-31T01:30:00Z",
            "2030-04-01T00:30:00Z",
        ];
        assert_eq!(resets(reset, "2030-03-30T00:00:00Z"), spring);
        let autumn = [
            "2030-10-26T00:30:00Z",
            "2030-10-27T00:30:00Z",
            "2030-10-28T01:30:00Z",
        ];
        assert_eq!(resets(reset, "2030-10-26T00:00:00Z"), autumn);
    }

    #[test]
    fn a_week_begins_on_the_zones_own_weekday() {
        let reset = Reset::weekly("Asia/Seoul", Weekday::Monday, 4, 0);
        let sundays = [
            "2030-01-06T19:00:00Z",
            "2030-01-13T19:00:00Z",
            "2030-01-20T19:00:00Z",
        ];
        assert_eq!(resets(reset, "2030-01-01T00:00:00Z"), sundays);
        assert_eq!(
            reset.date("2030-01-06T18:59:59Z".parse().unwrap()),
            "2029-12-31"
        );
        assert!(
            reset.next(Time(u64::MAX - 1)) > Time(LAST)
                && reset.last(Time::default()) == Time::default()
        );
    }
}
