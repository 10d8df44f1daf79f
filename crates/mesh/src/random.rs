//! Cryptographically secure random values.

/// 64 bits from the system's source of randomness.
pub fn random_id() -> u64 {
    getrandom::u64().expect("the system has a source of randomness")
}

/// Bytes from the system's source of randomness.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}
