//! A setting's value as people type it, and as JSON shows it.

use anyhow::{Result, anyhow, bail};
use flow_conformance::mapping::{System, Value};

use crate::units::ungroup;

/// Reads `absent` or a whole number. Commas may group thousands.
pub fn parse_value(text: &str) -> Result<Value> {
    if text.eq_ignore_ascii_case("absent") {
        return Ok(Value::Absent);
    }
    let text = text.replace('\u{2212}', "-");
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(&text);
    let (digits, radix) = match unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X")) {
        Some(hex) => (hex.to_owned(), 16),
        None => (
            ungroup(without_zero_fraction(unsigned)).unwrap_or_default(),
            10,
        ),
    };
    if digits.is_empty() || !digits.chars().all(|c| c.is_digit(radix)) {
        bail!("expected `absent` or a whole number in plain digits, such as 65535");
    }
    let number = i64::from_str_radix(&digits, radix);
    let number = number.map_err(|_| anyhow!("the number is too large for any setting"))?;
    Ok(Value::Number(if text.starts_with('-') {
        -number
    } else {
        number
    }))
}

/// Spreadsheets write 10 as `10.0` or `10,00`. Three zeros could be a thousand, so they stay.
fn without_zero_fraction(number: &str) -> &str {
    match number.rsplit_once(['.', ',']) {
        Some((whole, "0" | "00")) => whole,
        _ => number,
    }
}

/// An integer, or `"absent"` as in a table.
pub fn to_json(value: Value) -> serde_json::Value {
    match value {
        Value::Number(number) => number.into(),
        Value::Absent => value.to_string().into(),
    }
}

/// What a reader should know before treating one system's number as another's.
pub fn caveats(from: System, to: System) -> Vec<String> {
    let mut caveats = Vec::new();
    if from.kind() != to.kind() {
        caveats.push(format!(
            "The kinds differ: {} {}; {} {}.",
            from.setting(),
            from.kind(),
            to.setting(),
            to.kind()
        ));
    }
    let products = [from, to]
        .into_iter()
        .filter(|system| !system.is_protocol());
    caveats.extend(products.map(|product| {
        let setting = product.setting();
        format!("{setting} is known from documentation and sources, not from a machine of ours.")
    }));
    caveats.dedup();
    caveats
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_numbers_as_people_write_them() {
        for text in [
            "65535", "+65535", "65,535", "65 535", "65_535", "65535.0", "65535,00", "0xFFFF",
        ] {
            assert_eq!(parse_value(text).unwrap(), Value::Number(65535), "{text}");
        }
        assert_eq!(
            parse_value("2.147.483.647").unwrap(),
            Value::Number(2_147_483_647)
        );
        assert_eq!(parse_value("\u{2212}1").unwrap(), Value::Number(-1));
        assert_eq!(parse_value("Absent").unwrap(), Value::Absent);
    }

    #[test]
    fn refuses_what_could_be_two_numbers_or_none() {
        for text in [
            "", "-", "--1", "1.000", "1.5", "1,5", "0,500", "2.15E+09", "1 2", "0x", "none",
        ] {
            assert!(parse_value(text).is_err(), "{text}");
        }
    }
}
