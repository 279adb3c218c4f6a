// Each expression beside the value that Node gives it. Run under Node, this file reports nothing too.
/* global Buffer, URL, URLSearchParams, TextEncoder, TextDecoder, Headers, structuredClone, process, setTimeout, setInterval, clearInterval */

const assert = require('assert');
const crypto = require('node:crypto');
const EventEmitter = require('events');
const fs = require('fs');
const path = require('path');
const querystring = require('querystring');
const { StringDecoder } = require('string_decoder');
const url = require('url');
const util = require('util');
const zlib = require('zlib');

const after = (value, change) => (change(value), value);
const thrown = (work) => Promise.resolve().then(work).then(() => 'nothing', (error) => error.code ?? error.name);

function byteByByte(label, hex) {
  const decoder = new TextDecoder(label);
  const pieces = [...Buffer.from(hex, 'hex')].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true }));
  return pieces.join('') + decoder.decode();
}

const CHECKS = [
  [() => ['hex', 'base64', 'base64url', 'latin1'].map((name) => Buffer.from('é?>~').toString(name)), ['c3a93f3e7e', 'w6k/Pn4=', 'w6k_Pn4', 'Ã©?>~']],
  [() => ['w6k_Pn4', 'w6k/\nPn4=x', 'YQ', 'Y'].map((text) => Buffer.from(text, 'base64').toString()), ['é?>~', 'é?>~', 'a', '']],
  [() => [Buffer.from('61z2', 'hex').toString(), Buffer.from([255, 97]).toString(), Buffer.from('hé', 'utf16le').toString('ucs2')], ['a', '\ufffda', 'hé']],
  [() => [new Buffer('a').length, Buffer('ab').length, Buffer.byteLength('é'), Buffer.isBuffer(Buffer.alloc(1).slice()), `${Buffer.alloc(3, 'xy')}`], [1, 2, 2, true, 'xyx']],
  [() => Buffer.concat([Buffer.from('ab'), new Uint8Array([99])], 4), { type: 'Buffer', data: [97, 98, 99, 0] }],
  [() => after(Buffer.alloc(12), (b) => b.writeUIntBE(0x010203, b.writeInt32BE(-2, b.writeUInt32LE(1)), 3)).toString('hex'), '01000000fffffffe01020300'],
  [() => ['readInt8', 'readUInt16LE', 'readInt32BE', 'readFloatBE', 'readBigUInt64BE'].map((name) => String(Buffer.from('c000000000000001', 'hex')[name]())), ['-64', '192', '-1073741824', '-2', '13835058055282163713']],
  [() => [Buffer.from('0a0b0c', 'hex').subarray(1).readIntLE(0, 2), Buffer.from('abcb').indexOf('b', 2), Buffer.from('abcb').lastIndexOf('b'), Buffer.from('a').equals(Buffer.from('a'))], [3083, 3, 3, true]],
  [() => after(Buffer.from('....'), (b) => b.slice(1).write('6162', 1, 'hex') && Buffer.from('z').copy(b)).toString(), 'z.ab'],
  [async () => Promise.all([() => Buffer.alloc(1).readUInt16BE(0), () => Buffer.alloc(1).writeUInt8(256), () => Buffer.from({})].map(async (work) => (await thrown(work)) !== 'nothing')), [true, true, true]],
  [() => [path.join('a', '../..', 'b/'), path.join(), path.resolve('/a', 'b', '/c', '../d'), path.relative('/a/b', '/a/c/d'), path.normalize('/../a//b')], ['../b/', '.', '/d', '../c/d', '/a/b']],
  [() => [path.dirname('/a'), path.dirname('a'), path.basename('/a/b.txt/', '.txt'), path.extname('.rc'), path.format(path.parse('/a/b.c.d'))], ['/', '.', 'b', '', '/a/b.c.d']],
  [() => util.format('%s|%d|%i|%j|%%|%s', 'a', '1.5', '2.5', { a: 1 }, [1], null, 'x'), 'a|1.5|2|{"a":1}|%|[ 1 ] null x'],
  [() => util.inspect({ a: { b: { c: { d: 1 } } }, 'x-y': new Map([[1, 'v']]) }, { compact: 9 }), "{ a: { b: { c: [Object] } }, 'x-y': Map(1) { 1 => 'v' } }"],
  [() => util.promisify(setTimeout)(1, 'late'), 'late'],
  [() => [util.isDeepStrictEqual({ a: [1] }, { a: [1] }), util.isDeepStrictEqual([1], ['1'])], [true, false]],
  [() => thrown(() => assert.strict.deepEqual([1], ['1'])), 'ERR_ASSERTION'],
  [() => ['md5', 'sha1', 'SHA256'].map((name) => crypto.createHash(name).update('a').update('6263', 'hex').digest('hex').slice(0, 8)), ['90015098', 'a9993e36', 'ba7816bf']],
  [() => crypto.createHmac('sha256', 'key').update('The quick brown fox jumps over the lazy dog').digest('hex').slice(0, 16), 'f7bc83f430538424'],
  [() => crypto.pbkdf2Sync('password', 'salt', 2, 20, 'sha1').toString('hex'), 'ea6c014dc72d6f8ccd1ed92ace1d41f0d8de8957'],
  [() => [/^[0-9a-f]{8}-[0-9a-f]{4}-4/.test(crypto.randomUUID()), crypto.randomBytes(5).length, crypto.randomInt(7, 8)], [true, 5, 7]],
  [() => [['gzip', 'gunzip'], ['deflate', 'unzip'], ['deflateRaw', 'inflateRaw'], ['brotliCompress', 'brotliDecompress']].map(([pack, unpack]) => `${zlib[`${unpack}Sync`](zlib[`${pack}Sync`]('é'))}`), ['é', 'é', 'é', 'é']],
  [() => util.promisify(zlib.inflate)(Buffer.from('789c4b040000620062', 'hex')).then(String), 'a'],
  [() => [querystring.parse('a=1&a=2+3&b&c=%zz=%26'), querystring.stringify({ a: [1, 'x y'], b: null })], [{ a: ['1', '2 3'], b: '', c: '%zz=&' }, 'a=1&a=x%20y&b=']],
  [() => after(new URL('../b?x=1#h', 'HTTP://u:p@Host:80/a/c/d'), (u) => ((u.port = 81), u.searchParams.append('y', 'a b&'))).href, 'http://u:p@host:81/a/b?x=1&y=a+b%26#h'],
  [() => after(new URL('http://h/?a=1'), (u) => u.searchParams && (u.search = 'b=2')).searchParams.get('b'), '2'],
  [() => [...after(new URLSearchParams('?b=1&a=2&b=3'), (q) => (q.set('b', 4), q.sort()))], [['a', '2'], ['b', '4']]],
  [() => thrown(() => new URL('/relative')), 'ERR_INVALID_URL'],
  [() => ['host', 'hostname', 'port', 'auth', 'path', 'query', 'href'].map((part) => url.parse('http://u:p@H:8?a=1#x', true)[part]), ['h:8', 'h', '8', 'u:p', '/?a=1', { a: '1' }, 'http://u:p@h:8/?a=1#x']],
  [() => [url.parse('/a?b').pathname, url.parse('/a').query, url.resolve('/a/b', 'c'), url.format({ protocol: 'https', hostname: 'h', pathname: 'p', query: { a: 1 } })], ['/a', null, '/a/c', 'https://h/p?a=1']],
  [() => after([], (seen) => after(new EventEmitter().once('e', (n) => seen.push(n)).on('e', (n) => seen.push(-n)), (e) => e.emit('e', 1) && e.emit('e', 2))), [1, -1, -2]],
  [() => thrown(() => new EventEmitter().emit('error', new RangeError())), 'RangeError'],
  [() => [new StringDecoder()].flatMap((decoder) => [[0x61, 0xe2, 0x82], [0xac]].map((bytes) => decoder.write(Buffer.from(bytes)))), ['a', '€']],
  [() => crypto.pbkdf2Sync('password', 'salt', 2, 300, 'sha1').toString('hex', 296), 'deb53924'],
  [() => thrown(() => new TextDecoder('utf8', { fatal: true }).decode(Buffer.from('61c3', 'hex'))), 'ERR_ENCODING_INVALID_ENCODED_DATA'],
  [() => [new TextDecoder('latin1').encoding, new TextDecoder('utf-8', { ignoreBOM: true }).decode(Buffer.from('\ufeffa'))], ['windows-1252', '\ufeffa']],
  [() => [byteByByte('utf-8', 'efbbbf61efbbbff09f9880e0806261c3'), byteByByte('utf-16le', 'fffe61003dd800de')], ['a\ufeff😀\ufffd\ufffdba\ufffd', 'a😀']],
  [
    () =>
      new Promise((resolve) => {
        let ticks = 0;
        const id = Number(setInterval(() => {
          if (++ticks !== 2) return;
          clearInterval(id);
          setTimeout(() => resolve(ticks), 5);
        }));
      }),
    2,
  ],
  [() => [new TextDecoder().decode(new TextEncoder().encode('\ufeffé')), new TextDecoder('latin1').decode(new Uint8Array([0xe9]))], ['é', 'é']],
  [() => [/(\d)(x)?/.test('a1'), /z/.test('a'), RegExp.$1, RegExp.$2, 'b7'.replace(/b(.)/, '') + RegExp.$1], [true, false, '1', '', '7']],
  [() => [...new Headers([['B', '1'], ['a', '2'], ['b', '3']])], [['a', '2'], ['b', '1, 3']]],
  [() => [undefined, 'en-GB'].map((locale) => new Date(1e12 + 12e6 * 3).toLocaleString(locale, { timeZone: 'UTC' })), ['9/9/2001, 11:46:40 AM', '09/09/2001, 11:46:40']],
  [() => [(-1234567.8915).toLocaleString(), (1.005).toLocaleString('en', { maximumFractionDigits: 2 }), (0.5).toLocaleString('en', { minimumFractionDigits: 2 })], ['-1,234,567.892', '1.01', '0.50']],
  [() => ['b', 'É', 'B', 'a b', 'ab', 'a1', 'f', 'e'].sort((left, right) => left.localeCompare(right)).join(), 'a b,a1,ab,b,B,e,É,f'],
  [() => structuredClone({ at: new Map([[1, new Date(5)]]) }).at.get(1).getTime(), 5],
  [() => [typeof process.env.PATH, path.isAbsolute(process.cwd()), process.hrtime().length], ['string', true, 2]],
  [() => thrown(() => fs.readFileSync('absent')), 'ENOENT'],
  [() => thrown(() => util.promisify(fs.readFile)('.')), 'EISDIR'],
  [
    async () => {
      fs.mkdirSync('made/deep', { recursive: true });
      await fs.promises.writeFile('made/a', 'é');
      fs.appendFileSync('made/a', '21', 'hex');
      fs.renameSync('made/a', 'made/b');
      const seen = [fs.readFileSync('made/b', { encoding: 'utf8' }), fs.statSync('made/b').size, fs.readdirSync('made')];
      fs.rmSync('made', { recursive: true });
      return [...seen, fs.existsSync('made')];
    },
    ['é!', 3, ['b', 'deep'], false],
  ],
];

module.exports = async () => {
  const differences = [];
  for (const [work, expected] of CHECKS) {
    const actual = await Promise.resolve().then(work).then(JSON.stringify, String);
    if (actual !== JSON.stringify(expected)) differences.push(`${work} gave ${actual}`);
  }
  return differences;
};
