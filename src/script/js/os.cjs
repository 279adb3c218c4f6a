// Node's os.

const { env, platform, arch, hostname, tmpdir } = require('./native.cjs').process();

module.exports = {
  EOL: '\n',
  platform: () => platform,
  arch: () => arch,
  hostname: () => hostname,
  tmpdir: () => tmpdir,
  homedir: () => env.HOME,
};
