// The Rust functions in ../javascript/natives. `boot.cjs` serves them as `./native.cjs`.

type Bytes = Uint8Array<ArrayBuffer>;

export interface FileFacts {
  size: number;
  mtimeMs: number;
  kind: 'file' | 'directory' | 'other';
}

export interface ProcessFacts {
  env: Record<string, string>;
  cwd: string;
  pid: number;
  platform: string;
  arch: string;
  hostname: string;
  tmpdir: string;
}

export function finish(call: number, value: unknown): void;
export function fail(call: number, thrown: unknown): void;
export function failUndecided(call: number): void;
/** Levels are 0 to 3: debug, info, warn, error. */
export function logs(level: number): boolean;
export function log(level: number, text: string): void;
export function noteMissing(name: string): void;

export function builtIn(name: string): (module: { exports: any }, require: (path: string) => any) => void;
export function isNodeModule(name: string): boolean;
/** Runs sloppy-mode code under a file name. */
export function evaluate(source: string, file: string): any;
export function importNow(path: string): any;

export function state(flowId: string, method: string, ...values: unknown[]): any;
export function stub(flowId: string, id?: string, scenario?: string): object;

export function process(): ProcessFacts;
export function file(action: 'open', path: string): Bytes;
export function file(action: 'stat', path: string): FileFacts;
export function file(action: 'scandir', path: string): string[];
export function file(action: 'realpath', path: string): string;
export function file(action: 'write' | 'append', path: string, data: Uint8Array): void;
export function file(action: 'mkdir' | 'rm', path: string, recursive: boolean): void;
export function file(action: 'rename', path: string, to: string): void;
export function perform(handle: number, action: 'timer', ms: number): void;
export function perform(handle: number, action: 'connect', host: string, port: number): void;
export function perform(handle: number, action: 'write', data: Uint8Array): void;
export function perform(handle: number, action: 'end' | 'cancel'): void;
export function perform(
  handle: number,
  action: 'http',
  method: string,
  url: string,
  rawHeaders: string[],
  body: Uint8Array,
  tls: { verifies: boolean; ca?: string; cert?: string; key?: string; passphrase?: string },
): void;

export function encodeUtf8(text: string): Bytes;
export function decodeUtf8(data: Uint8Array): string;
export function encodingName(label: string): string;
export function decoder(label: string, isFatal: boolean, keepsBom: boolean): (data: Uint8Array, isLast: boolean) => string | undefined;
export function digest(hash: string, data: Uint8Array): Bytes;
export function hmac(hash: string, data: Uint8Array, key: Uint8Array): Bytes;
export function pbkdf2(hash: string, secret: Uint8Array, salt: Uint8Array, rounds: number, length: number): Bytes;
export function signRsa(hash: string, data: Uint8Array, pem: Uint8Array): Bytes;
export function randomBytes(length: number): Bytes;
export function randomUuid(): string;
export function transform(name: string, data: Uint8Array, level?: number): Bytes;
export function parseUrl(text: string, base?: string, part?: string, value?: string): Record<string, string> | null;
export function parseForm(text: string): [string, string][];
export function encodeForm(text: string): string;
