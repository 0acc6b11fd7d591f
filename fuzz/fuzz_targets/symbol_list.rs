#![no_main]

libfuzzer_sys::fuzz_target!(|content: &[u8]| irlint::fuzz::symbol_list(content));
