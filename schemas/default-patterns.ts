// What an environment with a `workspace` key hides and protects without listing it. The patterns are as in .gitignore.

const patterns = (text: string): string[] => text.trim().split(/\s+/);

/** Installed packages ship test keys, certificates and editors' settings, and could otherwise be neither used nor removed. */
const NOT_IN_PACKAGES = '!**/node_modules/*/** !**/site-packages/*/**';

/** The usual secret files. An MCP client's list of servers is among them, since it often holds their keys. */
export const HIDDEN_BY_DEFAULT = patterns(`
  .env .env.* *.env !.env.example !.env.sample !.env.template !.env.dist .envrc .dev.vars
  *.pem !cacert.pem *.key *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx id_rsa* id_dsa* id_ecdsa* id_ed25519* !id_*.pub
  .npmrc .yarnrc.yml .pypirc .netrc .pgpass .my.cnf .git-credentials .htpasswd .vault-token .terraformrc
  *.tfstate *.tfstate.backup credentials.json credentials.toml
  .ssh .gnupg .aws .azure .kube **/.docker/config.json **/.config/gcloud **/.config/gh
  .mcp.json **/.cursor/mcp.json **/.vscode/mcp.json claude_desktop_config.json .claude.json .credentials.json
  **/.codex/auth.json
  ${NOT_IN_PACKAGES}
`);

/** Git's own files, and those from which editors, agents, git hooks and shells run commands. */
export const PROTECTED_BY_DEFAULT = patterns(`
  .gitconfig .gitmodules .husky .githooks .pre-commit-config.yaml lefthook*.yml lefthook*.yaml .lefthook* .lintstagedrc* lint-staged.config.*
  .vscode *.code-workspace .idea .run .zed .devcontainer .devcontainer.json .dir-locals.el .exrc .nvim.lua .vimrc
  .claude .cursor .codex .gemini .windsurf .continue .kiro .roo .opencode opencode.json .aider.conf.yml **/.github/hooks
  .bashrc .bash_profile .profile .zshrc .zshenv .zprofile mise.toml .mise.toml
  ${NOT_IN_PACKAGES}
  .git **/.git/config **/.git/hooks
`);
