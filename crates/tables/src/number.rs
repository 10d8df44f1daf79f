//! Numbers as people and spreadsheets write them.

use crate::{Decimal, value::Value};

/// Thousands separators that are allowed with either decimal sign.
const GAPS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

/// A text's value when read with a decimal point, and when read with a decimal comma.
fn readings(text: &str) -> [Option<Value>; 2] {
    let text = String::from_iter(text.chars().map(narrow));
    [Decimal::Point, Decimal::Comma].map(|decimal| parse(&text, decimal))
}

/// Whether a text is a number with either decimal sign.
pub(crate) fn is_number(text: &str) -> bool {
    readings(text) != [None, None]
}

/// How the numbers of one column are written. Each column is judged by its own cells alone.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Notation {
    decimal: Option<Decimal>,
    /// The decimal sign that is usual for the file's format.
    usual: Decimal,
    /// The column is known to hold single numbers, so a comma cannot be a list's separator.
    is_declared: bool,
}

impl Notation {
    /// Works out a column's notation. The decimal sign is `given`, from tables.ron, or else the
    /// sign that most cells show. `is_numeric` says that the column is declared as a number.
    pub(crate) fn of<'a>(
        texts: impl Iterator<Item = &'a str>,
        given: Option<Decimal>,
        usual: Decimal,
        is_numeric: bool,
    ) -> Self {
        let mut notation = Self {
            decimal: given,
            usual,
            is_declared: is_numeric || given.is_some(),
        };
        if given.is_none() {
            let shown = texts
                .filter(|text| !notation.may_be_list(text))
                .filter_map(evidence);
            let (points, commas): (Vec<_>, Vec<_>) =
                shown.partition(|sign| *sign == Decimal::Point);
            notation.decimal = if commas.len() > points.len() {
                commas
            } else {
                points
            }
            .first()
            .copied();
        }
        notation
    }

    /// `None` if the text is not a number, and an error if it is not clear which number it is.
    pub(crate) fn read(self, text: &str) -> Option<Result<Value, String>> {
        let [with_point, with_comma] = readings(text);
        let is_point_usual = self.usual == Decimal::Point && !text.contains(',');
        let decimal = self.decimal.or(is_point_usual.then_some(Decimal::Point));
        let fix = "give the table `decimal: Point` or `decimal: Comma` in tables.ron";
        Some(match (with_point, with_comma, decimal) {
            (None, None, _) => return None,
            _ if self.may_be_list(text) => Err(format!(
                "`{text}` may be one number or several. For one number, give the table its `decimal` in tables.ron, Point or \
                 Comma. For text, give the column the type String. For a list in a spreadsheet, end the column's name with `[]` \
                 and give the table a `separator`"
            )),
            (Some(number), _, Some(Decimal::Point)) | (_, Some(number), Some(Decimal::Comma)) => {
                Ok(number)
            }
            (Some(one), Some(other), None) if one == other => Ok(one),
            (Some(_), Some(_), None) => Err(format!(
                "`{text}` may have a decimal sign or a sign for thousands; {fix}"
            )),
            (Some(_), None, _) => Err(format!(
                "`{text}` has a decimal point, and the column has decimal commas"
            )),
            (None, Some(_), _) => Err(format!(
                "`{text}` has a decimal comma, and the column has decimal points"
            )),
        })
    }

    /// Whether a text reads as a number, and just as well as a list of whole numbers: `1001,1002`
    /// or `101 102 103`.
    fn may_be_list(self, text: &str) -> bool {
        let items = Vec::from_iter(text.trim_start_matches('-').split([',', ' ']));
        let is_whole =
            |item: &&str| !item.is_empty() && item.bytes().all(|digit| digit.is_ascii_digit());
        if self.is_declared || items.len() < 2 || !items.iter().all(is_whole) {
            return false;
        }
        let are_long = items.iter().all(|item| item.len() >= 3);
        let is_fraction = evidence(text) == Some(Decimal::Comma);
        are_long || is_fraction && self.usual == Decimal::Point
    }
}

/// The decimal sign that a text must have, if it is a number with only one of the two signs.
fn evidence(text: &str) -> Option<Decimal> {
    match readings(text) {
        [Some(_), None] => Some(Decimal::Point),
        [None, Some(_)] => Some(Decimal::Comma),
        _ => None,
    }
}

/// Narrows the full-width digits and signs that East Asian keyboards type. The full-width comma
/// stays, since it separates a list's items.
fn narrow(sign: char) -> char {
    const WIDE_TO_NARROW: u32 = 0xfee0;
    match sign {
        '０'..='９' | '．' | '－' | '＋' | '％' => {
            char::from_u32(sign as u32 - WIDE_TO_NARROW).unwrap_or(sign)
        }
        _ => sign,
    }
}

fn parse(text: &str, decimal: Decimal) -> Option<Value> {
    let (point, thousands) = if decimal == Decimal::Point {
        ('.', ',')
    } else {
        (',', '.')
    };
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (sign, text) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(rest) => ("-", rest),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (text, shift) = text
        .strip_suffix('%')
        .map_or((text, 0), |rest| (rest.trim_end(), -2));
    let (text, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let exponent = i32::from(exponent.parse::<i16>().ok()?) + shift;
    let (whole, fraction) = text.split_once(point).unwrap_or((text, ""));

    let groups =
        Vec::from_iter(whole.split(|sign: char| sign == thousands || GAPS.contains(&sign)));
    let is_grouped_well = match &groups[..] {
        [first, rest @ ..] if !rest.is_empty() => {
            (1..=3).contains(&first.len()) && rest.iter().all(|it| it.len() == 3)
        }
        _ => true,
    };
    let whole = groups.concat();

    // 007 is a name, and would not be the same without its zeros.
    let is_padded = whole.len() > 1 && whole.starts_with('0');
    if !is_grouped_well
        || is_padded
        || !is_digits(&whole)
        || !is_digits(fraction)
        || text.ends_with(point)
    {
        return None;
    } else if exponent == 0 && !whole.is_empty() && fraction.bytes().all(|digit| digit == b'0') {
        return format!("{sign}{whole}").parse().ok().map(Value::Int);
    }

    format!("{sign}{whole}.{fraction}e{exponent}")
        .parse()
        .ok()
        .and_then(Value::number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_its_value_with_either_sign() {
        for (text, with_point, with_comma) in [
            ("12", Some(12.0), Some(12.0)),
            ("\u{2212}1 200", Some(-1200.0), Some(-1200.0)),
            ("1.50", Some(1.5), None),
            (",5", None, Some(0.5)),
            ("0,125", None, Some(0.125)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("1.234.567,5", None, Some(1_234_567.5)),
            ("7.1%", Some(0.071), None),
            ("1E+03", Some(1000.0), Some(1000.0)),
        ] {
            assert_eq!(
                readings(text),
                [with_point, with_comma].map(|it| it.and_then(Value::number)),
                "{text}"
            );
        }
        for text in [
            "",
            "-",
            ".",
            "007",
            "1.2.3",
            "1 2",
            "e5",
            "1e999",
            "5.",
            "12345678901234567890",
            "NaN",
            "1O0",
        ] {
            assert_eq!(readings(text), [None, None], "{text}");
        }
    }
}
