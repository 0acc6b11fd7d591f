#![no_main]

libfuzzer_sys::fuzz_target!(|content: &[u8]| irlint::fuzz::device_images(content));
