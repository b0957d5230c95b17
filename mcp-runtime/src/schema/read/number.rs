//! Numbers, judged by their digits, so that none is rounded on its way to an integer or a decimal.

use std::{cmp::Ordering, fmt};

use serde_json::Number;

use crate::schema::{
    Types,
    shape::{Branch, NumberBound},
};

/// A number as it was written, and its value.
#[derive(Clone, Copy)]
pub(super) struct Numeral<'a> {
    pub(super) text: &'a str,
    pub(super) amount: Amount,
}

#[derive(Clone, Copy)]
pub(super) enum Amount {
    Unsigned(u64),
    Negative(i64),
    /// An integer beyond 64 bits. Its value is read from the text when it is needed.
    Wide,
    /// The nearest `f64` to a number that has a point or an exponent.
    Float(f64),
}

impl<'a> Numeral<'a> {
    /// A number in JSON's syntax.
    #[inline]
    pub(super) fn new(text: &'a str) -> Self {
        let (is_negative, digits) = match text.as_bytes() {
            [sign @ (b'-' | b'+'), digits @ ..] => (*sign == b'-', digits),
            digits => (false, digits),
        };
        let append = |sum: Option<u64>, digit: &u8| {
            let appended = || sum?.checked_mul(10)?.checked_add((digit - b'0').into());
            digit.is_ascii_digit().then(appended)
        };
        let amount = match digits.iter().try_fold(Some(0), append) {
            Some(magnitude) => Amount::integer(is_negative, magnitude),
            None => Amount::Float(text.parse().unwrap_or(f64::NAN)),
        };
        Self { text, amount }
    }

    /// The number that a string holds. An integer may have a plus sign or leading zeros.
    pub(super) fn from_text(text: &'a str) -> Option<Self> {
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        let is_integer = is_digits(text.strip_prefix(['-', '+']).unwrap_or(text));
        (is_integer || Digits::parse(text).is_some()).then(|| Self::new(text))
    }

    pub(super) fn types(self) -> Types {
        if matches!(self.amount, Amount::Float(_)) { Types::FRACTION } else { Types::INTEGER }
    }

    /// The same number as an integer, if it is exactly one.
    pub(super) fn whole(self) -> Option<Self> {
        let digits = Digits::parse(self.text).filter(Digits::is_whole)?;
        let magnitude = digits.magnitude().and_then(|magnitude| magnitude.try_into().ok());
        Some(Self { amount: Amount::integer(digits.is_negative, magnitude), ..self })
    }

    /// The sign and the magnitude of an integer, unless it is beyond 128 bits.
    pub(super) fn wide(self) -> Option<(bool, u128)> {
        let digits = Digits::parse(self.text.trim_start_matches('+'))?;
        Some((digits.is_negative, digits.magnitude()?))
    }

    pub(super) fn to_f64(self) -> f64 {
        match self.amount {
            Amount::Float(float) => float,
            _ => self.text.parse().unwrap_or(f64::NAN),
        }
    }

    /// Whether the nearest `f64` would be written back as this very number.
    pub(super) fn survives_as_f64(self) -> bool {
        let float = self.to_f64();
        let is_same = |written: &str| compare_exactly(self.text, written) == Some(Ordering::Equal);
        is_same(&format!("{float:e}")) || is_same(&format!("{float:.0}"))
    }

    /// Whether an `f64` might not keep every digit.
    pub(super) fn is_too_fine_for_f64(self) -> bool {
        match self.amount {
            Amount::Unsigned(_) | Amount::Negative(_) => false,
            Amount::Wide => true,
            Amount::Float(_) => {
                self.text.len() > f64::DIGITS as usize || self.text.contains(['e', 'E'])
            }
        }
    }

    /// A float is judged as the `f64` that the handler gets, and any other number exactly.
    #[inline]
    fn compare(self, bound: &NumberBound, is_decimal: bool) -> Option<Ordering> {
        match (self.amount, bound.integer) {
            (Amount::Unsigned(amount), Some(bound)) => Some(i128::from(amount).cmp(&bound)),
            (Amount::Negative(amount), Some(bound)) => Some(i128::from(amount).cmp(&bound)),
            (Amount::Float(amount), _) if !is_decimal => amount.partial_cmp(&bound.float),
            _ => compare_exactly(self.text, &bound.number.to_string()),
        }
    }

    pub(super) fn equals(self, other: &Number) -> bool {
        match self.amount {
            Amount::Unsigned(amount) if other.is_u64() => other.as_u64() == Some(amount),
            Amount::Float(amount) => other.as_f64() == Some(amount),
            _ => compare_exactly(self.text, &other.to_string()) == Some(Ordering::Equal),
        }
    }

    fn is_multiple_of(self, step: &Number) -> bool {
        if let (Some((_, magnitude)), Some(step @ 1..)) =
            (self.whole().and_then(Self::wide), step.as_u64())
        {
            return magnitude % u128::from(step) == 0;
        }
        let quotient = self.to_f64() / step.as_f64().unwrap_or(f64::NAN);
        !step.is_u64() && (quotient - quotient.round()).abs() <= 1e-9
    }

    /// The first rule of `branch` that the number breaks.
    #[inline]
    pub(super) fn broken_rule(self, branch: &Branch) -> Option<NumberRule<'_>> {
        for bound in &branch.bounds {
            let inside = if bound.is_upper { Ordering::Less } else { Ordering::Greater };
            match self.compare(bound, branch.is_decimal) {
                Some(Ordering::Equal) if !bound.is_exclusive => {}
                order if order == Some(inside) => {}
                _ => return Some(NumberRule::Bound(bound)),
            }
        }
        let is_held = match self.amount {
            Amount::Unsigned(_) | Amount::Negative(_) => true,
            _ if branch.is_decimal => true,
            _ if branch.types.meets(Types::FRACTION) => self.to_f64().is_finite(),
            _ => self.wide().is_some(),
        };
        if !is_held {
            return Some(NumberRule::Size);
        }
        branch.multiples.iter().find(|step| !self.is_multiple_of(step)).map(NumberRule::Multiple)
    }
}

/// In JSON's syntax, and an integer in plain digits.
impl fmt::Display for Numeral<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.amount {
            Amount::Unsigned(amount) => write!(f, "{amount}"),
            Amount::Negative(amount) => write!(f, "{amount}"),
            Amount::Wide if let Some((is_negative, magnitude)) = self.wide() => {
                write!(f, "{}{magnitude}", if is_negative { "-" } else { "" })
            }
            Amount::Wide | Amount::Float(_) => {
                let (sign, digits) = self.text.split_at(usize::from(self.text.starts_with('-')));
                let digits = digits.trim_start_matches(['+', '0']);
                let zero =
                    if digits.starts_with(|first: char| first.is_ascii_digit()) { "" } else { "0" };
                write!(f, "{sign}{zero}{digits}")
            }
        }
    }
}

impl Amount {
    /// `magnitude` is `None` beyond 64 bits.
    #[inline]
    fn integer(is_negative: bool, magnitude: Option<u64>) -> Self {
        match magnitude {
            Some(magnitude @ 1..) if is_negative => {
                0_i64.checked_sub_unsigned(magnitude).map_or(Self::Wide, Self::Negative)
            }
            Some(magnitude) => Self::Unsigned(magnitude),
            None => Self::Wide,
        }
    }
}

pub(super) enum NumberRule<'a> {
    Bound(&'a NumberBound),
    Multiple(&'a Number),
    /// No Rust number of the kind is that far from zero.
    Size,
}

impl fmt::Display for NumberRule<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bound(bound) => {
                let relation = match (bound.is_upper, bound.is_exclusive) {
                    (false, false) => "at least",
                    (false, true) => "more than",
                    (true, false) => "at most",
                    (true, true) => "less than",
                };
                write!(f, "must be {relation} {}", bound.number)
            }
            Self::Multiple(step) => write!(f, "must be a multiple of {step}"),
            Self::Size => f.write_str("must be a number that its type can hold"),
        }
    }
}

fn compare_exactly(a: &str, b: &str) -> Option<Ordering> {
    let (a, b) = (Digits::parse(a.trim_start_matches('+'))?, Digits::parse(b)?);
    let by_size = a.point.cmp(&b.point).then_with(|| a.significant().cmp(b.significant()));
    Some(a.sign().cmp(&b.sign()).then(match a.sign() {
        0 => Ordering::Equal,
        1 => by_size,
        _ => by_size.reverse(),
    }))
}

/// A number as 0.`head``tail` × 10^`point`, with no zero at either end of the digits.
struct Digits<'a> {
    is_negative: bool,
    head: &'a str,
    tail: &'a str,
    point: i64,
}

impl<'a> Digits<'a> {
    /// `None` unless `text` is digits, with or without a minus sign, a fraction and an exponent.
    fn parse(text: &'a str) -> Option<Self> {
        let digits = |part: &'a str| {
            (!part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit())).then_some(part)
        };
        let length = |part: &str| i64::try_from(part.len()).unwrap_or(i64::MAX);
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        let whole = digits(whole)?.trim_start_matches('0');
        let fraction = digits(fraction)?;
        let size = digits(exponent.strip_prefix(['-', '+']).unwrap_or(exponent))?;
        let size: i64 = size.parse().unwrap_or(i64::MAX);
        let exponent = if exponent.starts_with('-') { -size } else { size };

        let tail = if whole.is_empty() { fraction.trim_start_matches('0') } else { fraction };
        let point = exponent.saturating_add(length(whole) - (length(fraction) - length(tail)));
        let tail = tail.trim_end_matches('0');
        let head = if tail.is_empty() { whole.trim_end_matches('0') } else { whole };
        Some(Self { is_negative: text.starts_with('-'), head, tail, point })
    }

    fn significant(&self) -> impl Iterator<Item = u8> {
        self.head.bytes().chain(self.tail.bytes()).map(|digit| digit - b'0')
    }

    fn count(&self) -> usize {
        self.head.len() + self.tail.len()
    }

    fn sign(&self) -> i8 {
        match self.count() {
            0 => 0,
            _ if self.is_negative => -1,
            _ => 1,
        }
    }

    fn is_whole(&self) -> bool {
        self.count() == 0 || usize::try_from(self.point).is_ok_and(|point| point >= self.count())
    }

    /// The distance from zero of a whole number, unless it is beyond 128 bits.
    fn magnitude(&self) -> Option<u128> {
        if self.count() == 0 {
            return Some(0);
        }
        let zeros = usize::try_from(self.point).ok()?.checked_sub(self.count())?;
        let append = |sum: u128, digit: u8| sum.checked_mul(10)?.checked_add(digit.into());
        self.significant().chain(std::iter::repeat_n(0, zeros)).try_fold(0, append)
    }
}
