//! Text decoding, hashes, compression and URLs, all done by libraries.

use std::cell::Cell;
use std::io::Read;
use std::num::NonZeroU32;

use encoding_rs::Encoding;
use flate2::{Compression, bufread};
use md5::Digest;
use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac, pbkdf2, signature};
use rquickjs::{Result, Value};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;
use url::{Url, quirks};

use super::{Call, function};
use crate::limits::MAX_SCRIPT_DATA_BYTES;
use crate::script::javascript::convert::to_js;

/// Bytes hashed or compressed between two looks at the clock.
const STEP_BYTES: usize = 16 << 10;

/// Key stretching cannot be paused, and this many rounds take about 25 ms.
const MAX_PBKDF2_ROUNDS: u32 = 100_000;

/// Each block of a key takes all the rounds again, so a longer key than this may have fewer.
const PBKDF2_BYTES_AT_MAX_ROUNDS: u32 = 256;

pub fn decode_utf8<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    call.give(encoding_rs::UTF_8.decode_without_bom_handling(&call.bytes(0)?).0.as_ref())
}

fn encoding(call: &Call<'_, '_>, argument: usize) -> Result<&'static Encoding> {
    let label = call.text(argument)?;
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| call.throw(format!("unknown encoding `{label}`")))
}

pub fn encoding_name<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    call.give(encoding(call, 0)?.name().to_ascii_lowercase())
}

/// A function that decodes a stream's next piece, and starts anew after the last. It gives nothing
/// for malformed bytes if they are fatal.
pub fn decoder<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    let (encoding, is_fatal, keeps_bom) = (encoding(call, 0)?, call.get::<bool>(1)?, call.get(2)?);
    let start = move || match keeps_bom {
        true => encoding.new_decoder_without_bom_handling(),
        false => encoding.new_decoder_with_bom_removal(),
    };
    let stream = Cell::new(None);
    let decode = function(&call.ctx, call.realm, move |call| {
        let (bytes, is_last) = (call.bytes(0)?, call.get(1)?);
        let mut decoder = stream.take().unwrap_or_else(start);
        let room = decoder.max_utf8_buffer_length(bytes.len());
        let mut text = String::with_capacity(room.ok_or_else(|| call.throw("too much to decode"))?);
        let (_, _, is_malformed) = decoder.decode_to_string(&bytes, &mut text, is_last);
        stream.set((!is_last).then_some(decoder));
        call.give((!(is_fatal && is_malformed)).then_some(text))
    });
    call.give(decode?)
}

/// The hash named by the first argument, for each of its uses.
fn algorithm(call: &Call<'_, '_>) -> Result<(hmac::Algorithm, pbkdf2::Algorithm)> {
    match call.text(0)?.as_str() {
        "sha1" => Ok((hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, pbkdf2::PBKDF2_HMAC_SHA1)),
        "sha256" => Ok((hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256)),
        "sha384" => Ok((hmac::HMAC_SHA384, pbkdf2::PBKDF2_HMAC_SHA384)),
        "sha512" => Ok((hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512)),
        other => Err(call.throw(format!("Fissure does not provide the hash `{other}` here"))),
    }
}

fn feed(call: &Call<'_, '_>, update: &mut dyn FnMut(&[u8])) -> Result<()> {
    call.bytes(1)?.chunks(STEP_BYTES).try_for_each(|step| call.check_time().map(|()| update(step)))
}

pub fn digest<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    if call.text(0)? == "md5" {
        let mut hash = md5::Md5::new();
        feed(call, &mut |step| hash.update(step))?;
        return call.give_bytes(&hash.finalize());
    }
    let mut hash = digest::Context::new(algorithm(call)?.0.digest_algorithm());
    feed(call, &mut |step| hash.update(step))?;
    call.give_bytes(hash.finish().as_ref())
}

pub fn hmac<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    let mut tag = hmac::Context::with_key(&hmac::Key::new(algorithm(call)?.0, &call.bytes(2)?));
    feed(call, &mut |step| tag.update(step))?;
    call.give_bytes(tag.sign().as_ref())
}

pub fn pbkdf2<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    let rounds = NonZeroU32::new(call.get(3)?).filter(|rounds| rounds.get() <= MAX_PBKDF2_ROUNDS);
    let rounds = rounds
        .ok_or_else(|| call.throw(format!("iterations must be from 1 to {MAX_PBKDF2_ROUNDS}")))?;
    let longest = MAX_PBKDF2_ROUNDS * PBKDF2_BYTES_AT_MAX_ROUNDS / rounds;
    let length =
        Some(call.get::<u32>(4)?).filter(|length| *length <= longest).ok_or_else(|| {
            call.throw(format!("with {rounds} iterations, keylen may be {longest} at most"))
        })?;
    let mut key = vec![0; length as usize];
    pbkdf2::derive(algorithm(call)?.1, rounds, &call.bytes(2)?, &call.bytes(1)?, &mut key);
    call.give_bytes(&key)
}

pub fn sign_rsa<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    let padding = match call.text(0)?.as_str() {
        "sha256" => &signature::RSA_PKCS1_SHA256,
        "sha384" => &signature::RSA_PKCS1_SHA384,
        "sha512" => &signature::RSA_PKCS1_SHA512,
        other => return Err(call.throw(format!("Fissure does not sign with `{other}`"))),
    };
    let key = match PrivateKeyDer::from_pem_slice(&call.bytes(2)?) {
        Ok(PrivateKeyDer::Pkcs1(der)) => {
            signature::RsaKeyPair::from_der(der.secret_pkcs1_der()).ok()
        }
        Ok(PrivateKeyDer::Pkcs8(der)) => {
            signature::RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok()
        }
        _ => None,
    };
    let key = key.ok_or_else(|| {
        call.throw("the key must be unencrypted RSA in PEM, of 2048 to 4096 bits")
    })?;
    let mut signed = vec![0; key.public().modulus_len()];
    key.sign(padding, &SystemRandom::new(), &call.bytes(1)?, &mut signed)
        .map_err(|error| call.throw(error))?;
    call.give_bytes(&signed)
}

pub fn random_bytes<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    let length: usize = call.get(0)?;
    if length > MAX_SCRIPT_DATA_BYTES {
        return Err(
            call.throw(format!("at most {MAX_SCRIPT_DATA_BYTES} random bytes can be made at once"))
        );
    }
    let mut bytes = vec![0; length];
    for step in bytes.chunks_mut(STEP_BYTES) {
        call.check_time()?;
        SystemRandom::new().fill(step).map_err(|error| call.throw(error))?;
    }
    call.give_bytes(&bytes)
}

/// Compresses or inflates, by the name of the function in Node's `zlib`.
pub fn transform<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    // Node's default quality of 11 takes about a millisecond for each kilobyte.
    const BROTLI_QUALITY: u32 = 5;
    const BROTLI_WINDOW_BITS: u32 = 22;

    let (name, input) = (call.text(0)?, call.bytes(1)?);
    let level = call
        .get::<Option<u32>>(2)?
        .map_or_else(Compression::default, |level| Compression::new(level.min(9)));
    let input = input.as_slice();
    let mut reader: Box<dyn Read> = match name.as_str() {
        "gzip" => Box::new(bufread::GzEncoder::new(input, level)),
        "gunzip" => Box::new(bufread::MultiGzDecoder::new(input)),
        "deflate" => Box::new(bufread::ZlibEncoder::new(input, level)),
        "inflate" => Box::new(bufread::ZlibDecoder::new(input)),
        "deflateRaw" => Box::new(bufread::DeflateEncoder::new(input, level)),
        "inflateRaw" => Box::new(bufread::DeflateDecoder::new(input)),
        "brotliCompress" => Box::new(brotli::CompressorReader::new(
            input,
            STEP_BYTES,
            BROTLI_QUALITY,
            BROTLI_WINDOW_BITS,
        )),
        "brotliDecompress" => Box::new(brotli::Decompressor::new(input, STEP_BYTES)),
        _ => return Err(call.throw(format!("no transform `{name}`"))),
    };
    let mut output = Vec::new();
    while reader
        .by_ref()
        .take(STEP_BYTES as u64)
        .read_to_end(&mut output)
        .map_err(|error| call.throw(error))?
        > 0
    {
        call.check_time()?;
        if output.len() > MAX_SCRIPT_DATA_BYTES {
            return Err(call.throw(format!(
                "zlib.{name} gives more than {} MiB",
                MAX_SCRIPT_DATA_BYTES >> 20
            )));
        }
    }
    call.give_bytes(&output)
}

/// The parts of a URL, after changing one if asked; null if the text is not a URL.
pub fn parse_url<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    let text = call.text(0)?;
    let parsed = match call.get::<Option<String>>(1)? {
        Some(base) => Url::parse(&base).and_then(|base| base.join(&text)),
        None => Url::parse(&text),
    };
    let Ok(mut url) = parsed else { return call.give(rquickjs::Null) };
    if let Some(part) = call.get::<Option<String>>(2)? {
        let value = call.text(3)?;
        // The URL Standard has setters ignore a value that they cannot use.
        match part.as_str() {
            "protocol" => quirks::set_protocol(&mut url, &value).unwrap_or_default(),
            "username" => quirks::set_username(&mut url, &value).unwrap_or_default(),
            "password" => quirks::set_password(&mut url, &value).unwrap_or_default(),
            "host" => quirks::set_host(&mut url, &value).unwrap_or_default(),
            "hostname" => quirks::set_hostname(&mut url, &value).unwrap_or_default(),
            "port" => quirks::set_port(&mut url, &value).unwrap_or_default(),
            "pathname" => quirks::set_pathname(&mut url, &value),
            "search" => quirks::set_search(&mut url, &value),
            "hash" => quirks::set_hash(&mut url, &value),
            _ => return Err(call.throw(format!("the {part} of a URL cannot be set"))),
        }
    }
    let parts = json!({
        "href": url.as_str(),
        "origin": quirks::origin(&url),
        "protocol": quirks::protocol(&url),
        "username": quirks::username(&url),
        "password": quirks::password(&url),
        "host": quirks::host(&url),
        "hostname": quirks::hostname(&url),
        "port": quirks::port(&url),
        "pathname": quirks::pathname(&url),
        "search": quirks::search(&url),
        "hash": quirks::hash(&url),
    });
    to_js(&call.ctx, &parts)
}

pub fn parse_form<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    let text = call.text(0)?;
    let pairs = form_urlencoded::parse(text.as_bytes()).into_owned();
    call.give(pairs.map(|(name, value)| vec![name, value]).collect::<Vec<_>>())
}
