//! Numbers as people and spreadsheets write them.

use crate::{Decimal, value::Value};

/// What stands between thousands wherever the decimal sign is either.
const GAPS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

/// What a text is with a decimal point, and what with a decimal comma.
pub(crate) fn readings(text: &str) -> [Option<Value>; 2] {
    [Decimal::Point, Decimal::Comma].map(|decimal| parse(text, decimal))
}

/// The decimal sign that a text must have, if it is a number with only one of the two.
pub(crate) fn evidence(text: &str) -> Option<Decimal> {
    match readings(text) {
        [Some(_), None] => Some(Decimal::Point),
        [None, Some(_)] => Some(Decimal::Comma),
        _ => None,
    }
}

fn parse(text: &str, decimal: Decimal) -> Option<Value> {
    let (point, thousands) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (sign, text) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(rest) => ("-", rest),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (text, shift) = text.strip_suffix('%').map_or((text, 0), |rest| (rest.trim_end(), -2));
    let (text, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let exponent = i32::from(exponent.parse::<i16>().ok()?) + shift;
    let (whole, fraction) = text.split_once(point).unwrap_or((text, ""));
    let groups = Vec::from_iter(whole.split(|sign: char| sign == thousands || GAPS.contains(&sign)));
    let is_grouped_well = match &groups[..] {
        [first, rest @ ..] if !rest.is_empty() => (1..=3).contains(&first.len()) && rest.iter().all(|it| it.len() == 3),
        _ => true,
    };
    let whole = groups.concat();
    // 007 is a name, and would not be the same without its zeros.
    let is_padded = whole.len() > 1 && whole.starts_with('0');
    if !is_grouped_well || is_padded || !is_digits(&whole) || !is_digits(fraction) || text.ends_with(point) {
        return None;
    } else if exponent == 0 && !whole.is_empty() && fraction.bytes().all(|digit| digit == b'0') {
        return format!("{sign}{whole}").parse().ok().map(Value::Int);
    }
    format!("{sign}{whole}.{fraction}e{exponent}").parse().ok().and_then(Value::number)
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
            assert_eq!(readings(text), [with_point, with_comma].map(|it| it.and_then(Value::number)), "{text}");
        }
        for text in ["", "-", ".", "007", "1.2.3", "1 2", "e5", "1e999", "5.", "12345678901234567890", "NaN", "1O0"] {
            assert_eq!(readings(text), [None, None], "{text}");
        }
    }
}
