//! Decodes CPython's three formats of line table. Each function returns how many lines an instruction is from the first
//! line of its code object.

/// Up to 3.9 (`co_lnotab`), the table has pairs of a step in bytes and a step in lines.
pub fn by_steps(table: &[u8], offset: u64) -> i64 {
    let mut start = 0;
    let passed = table.as_chunks().0.iter().take_while(|[bytes, _]| {
        start += u64::from(*bytes);
        start <= offset
    });
    passed.map(|&[_, lines]| i64::from(lines as i8)).sum()
}

/// In 3.10 (`co_linetable`), the table has pairs of a length in bytes and a step in lines.
pub fn by_ranges(table: &[u8], offset: u64) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for &[bytes, lines] in table.as_chunks().0 {
        let step = Some(lines as i8).filter(|&step| step != i8::MIN);
        end += u64::from(bytes);
        line += i64::from(step.unwrap_or(0));
        if offset < end {
            return step.map(|_| line);
        }
    }
    None
}

/// From 3.11 on, the table has entries of several forms. Only an entry's first byte has its top bit set.
pub fn by_locations(table: &[u8], unit: u64) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let step = match entry[0] >> 3 & 15 {
            15 => None,
            13 | 14 => Some(signed_varint(&entry[1..])?),
            form @ 10..=12 => Some(i64::from(form - 10)),
            _ => Some(0),
        };
        end += u64::from(entry[0] & 7) + 1;
        line += step.unwrap_or(0);
        if unit < end {
            return step.map(|_| line);
        }
    }
    None
}

/// Decodes a varint with six bits in each byte, lowest first. The lowest bit of the result is the sign.
fn signed_varint(bytes: &[u8]) -> Option<i64> {
    let last = bytes.iter().take(6).position(|byte| byte & 64 == 0)?;
    let number = bytes[..=last].iter().rfold(0, |number, byte| number << 6 | i64::from(byte & 63));
    Some(if number & 1 == 0 { number >> 1 } else { -(number >> 1) })
}
