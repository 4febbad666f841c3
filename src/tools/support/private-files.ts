// No file tool shows or replaces these files. Names match in any letter case, because macOS and Windows ignore it.

/** Each pattern is the name of a file or folder at any depth, or a few names with `/` between them. */
const PRIVATE_NAMES = [
  // Settings for the environment, and longhaul's own state.
  /[.#]?\.env(rc)?([^a-z/][^/]*)?|[^/]*\.env|\.dev\.vars|\.longhaul/,
  // Keys and password stores.
  /\.ssh|\.gnupg|\.password-store|\.pki|library\/keychains|[^/]*\.keychain(-db)?|\.local\/share\/keyrings/,
  /id_(rsa|dsa|ecdsa|ed25519)(_sk)?|[^/]*\.(key|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab)/,
  // Logins to clouds and other services.
  /\.(aws|azure|kube|oci|gsutil|boto|s3cfg|dockercfg|databrickscfg|vault-token|terraformrc|terraform\.d)/,
  /\.config\/(gcloud|gh|hub|glab-cli|doctl|rclone|op|sops|containers|anthropic|temporalio|github-copilot)/,
  /\.docker\/config\.json|kubeconfig|[^/]*\.(kubeconfig|tfstate)|\.(cache\/)?huggingface\/(stored_)?tokens?/,
  /(\.|application_default_)?credentials\.json|client_secret[^/]*\.json|\.codex\/auth\.json|\.claude\.json/,
  /\.?secrets\.(json|ya?ml|toml)|\.secrets|[._]netrc|\.(authinfo|pgpass|my\.cnf|mylogin\.cnf|htpasswd|msmtprc)/,
  // Git and package managers keep tokens among their settings.
  /\.git\/((modules|worktrees)\/.+\/)?(config|credentials)|\.gitconfig|\.git-credentials|\.config\/git\/(config|credentials)/,
  /\.(npmrc|yarnrc|pypirc)|\.(cargo|gem)\/credentials|\.m2\/settings(-security)?\.xml|\.gradle\/gradle\.properties/,
  /\.?(composer|pypoetry)\/auth\.(json|toml)|\.?pip\/pip\.conf|\.bundle\/config|\.nuget\/nuget\/nuget\.config/,
  // People type passwords into shells.
  /\.[a-z_]*_history|fish_history/,
];

const COPY_ENDING = /(\.(bak|backup|old|orig|save|swp|toml|ya?ml|worktree|gpg)|~)?/;
const PRIVATE_PATH = new RegExp(
  `(^|/)(${PRIVATE_NAMES.map(({ source }) => source).join('|')})${COPY_ENDING.source}(/|$)`,
  'i',
);

/** These name a project's settings without their values, as `.env.local.example` and `sample.env` do. */
const TEMPLATE =
  /(^|\/)(\.(env|dev\.vars)[^/]*[._-](example|sample|template|tmpl|tpl|dist|d\.ts)|([^/]*[._-])?(example|sample|template)\.env)$/i;

/** Takes a relative path with `/` between its parts. All that is inside a private folder is private too. */
export const isPrivatePath = (path: string): boolean => PRIVATE_PATH.test(path.replace(TEMPLATE, ''));

/** A header alone is no key, since manuals and parsers mention it. A body must follow. */
const PRIVATE_KEYS = [
  /BEGIN [A-Z\d ]{0,30}PRIVATE KEY( BLOCK)? ?-{4,5}(( *\r?\n|(\\r)?\\n)\s*\w[\w+/=-]{3,}([\r\n\\"]|$)|[^]{0,300}?[A-Za-z\d+/]{60})/,
  /^PuTTY-User-Key-File-\d: /m,
  /AGE-SECRET-KEY-1[A-Z\d]{58}/,
  /client-key-data"?: "?[A-Za-z\d+/]{60}/,
];

export const holdsPrivateKey = (text: string): boolean => PRIVATE_KEYS.some((key) => key.test(text));
