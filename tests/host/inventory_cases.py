"""Small inventories on which kubehop must agree with Ansible.

Each case is its files by path. The first part of the first path is what `--inventory` names.
"""

ENVIRONMENT = {"LOGIN": "from-env", "BRACES": "{{nothing}}"}

# `vault_user: sealed` and `ansible_port: 2201`, with the password `test`.
VAULT = """\
$ANSIBLE_VAULT;1.1;AES256
65636363306339333261336433323666366431646533643866303833373333633931616265353034
3361616531653431356338393464643537323835373263320a653231323338356166353963323739
36353331336431356533333030326332333364636463373534323765643136396332393532383937
6266616632666332610a616663386637393866373232373131366663646337323637633164633438
65356466626433383866333232656666663762343065353161663162623333643566316438386532
6234323739393362636264646432623035323136656635646436
"""
CONFIG = "Host *\n  User from-config\n  Port 2300\n"


def yaml_hosts(variables: str = "", **hosts: str) -> str:
    """Write an inventory from the lines of `all`'s variables, and from those of each host."""

    def indented(text: str, depth: int) -> str:
        return "".join(f"{' ' * depth}{line}\n" for line in text.splitlines())

    listed = "".join(f"    {name}:\n{indented(own, 6)}" for name, own in hosts.items())
    return f"all:\n  vars:\n{indented(variables, 4)}  hosts:\n{listed}"


def users(variables: str = "", **templates: str) -> dict[str, str]:
    """Make a case with one host for each template, which gives its user."""
    hosts = {name: f"ansible_user: |-\n  {template}" for name, template in templates.items()}
    return {"hosts.yml": yaml_hosts(variables, **hosts)}


CASES: dict[str, dict[str, str]] = {
    "files of variables": {
        "hosts": "[web]\na\n[db]\nb\n[etcd]\nc\n[other]\nd.example.com",
        "group_vars/all/vars": "ansible_user: no-suffix\nansible_host: 192.0.2.1",
        "group_vars/all/ssh/deep/port.yml": "ansible_port: 2222\nansible_user: earlier",
        "group_vars/all/x.json": '{"ansible_host": "192.0.2.2", "note": "\\ud83d\\ude00"}',
        "group_vars/all/y.yml~": "ansible_user: backup",
        "group_vars/all/z.txt": "ansible_user: text",
        "group_vars/all/z.d/user.yml": "ansible_user: folder-with-suffix",
        "group_vars/all/.hidden.yml": "ansible_private_key_file: /hidden",
        "group_vars/all/empty.yml": "---\n# Nothing yet.\n",
        "group_vars/all.yml": "ansible_private_key_file: /behind-the-folder",
        "group_vars/web": "ansible_user: web",
        "group_vars/db.yml": "ansible_user: yml",
        "group_vars/db.yaml": "ansible_user: yaml\nansible_port: 1",
        "group_vars/unused.yml": "[not: yaml",
        "host_vars/c/ssh/main": "ansible_port: 3",
        "host_vars/d.example.com": "ansible_user: dotted",
    },
    "precedence": {
        "hosts": "[child]\na\nb ansible_user=own\nc ansible_user=own ansible_port=9\n"
        "[parent:children]\nchild\n[child:vars]\nansible_user=child\nansible_port=1\n"
        "[parent:vars]\nansible_port=2\nansible_host=192.0.2.2\n"
        "[all:vars]\nansible_host=192.0.2.1",
        "group_vars/all.yml": "ansible_user: file-of-all",
        "host_vars/c.yml": "ansible_user: file-of-host",
    },
    "priority": {
        "hosts": "[first]\na\nb\n[last]\na\nc\n[deep]\nb\n[top:children]\ndeep\n[by_file]\nc\n"
        "[first:vars]\nansible_group_priority=10\nansible_user=first\n"
        "[last:vars]\nansible_user=last\n[deep:vars]\nansible_user=deep",
        "group_vars/first.yml": "ansible_port: 1",
        "group_vars/last.yml": "ansible_port: 2",
        "group_vars/by_file.yml": "ansible_group_priority: 99\nansible_port: 3",
    },
    "ungrouped, and ports in patterns": {
        "hosts": "a\nb:23\n[web]\na:24\nc:25 ansible_port=26\n[2001:db8::1]:27\nw[8:10:2]\n"
        "[ungrouped:vars]\nansible_user=alone",
    },
    "older names": {
        "hosts": "a ansible_user=new ansible_host=192.0.2.1 ansible_port=1 "
        "ansible_private_key_file=/new\nb ansible_ssh_user=None ansible_user=new\n[all:vars]\n"
        "ansible_ssh_user=old\nansible_ssh_host=192.0.2.2\nansible_ssh_port=2\n"
        "ansible_ssh_private_key_file=/old",
    },
    "literals in INI": {
        "hosts": "a ansible_user=\"'quoted'\" ansible_port=0x16\n"
        "b ansible_user=\"{{ names[1] if off else names[0] }}\" ansible_port='{{ base + 1 }}'\nc\n"
        "[all:vars]\nnames=['one', 'two']\noff=False\nbase=2200 # a comment\n"
        'ansible_ssh_common_args="-o ProxyCommand=\\"nc %h %p\\""',
    },
    "YAML": {
        "hosts.yml": """\
login: &login ops
all:
  children:
    web:
      vars: &web {ansible_user: *login, ansible_port: 1, ansible_group_priority: 2}
      hosts: {n: {ansible_user: y}, 1e3: , b: }
    work:
      vars: {<<: *web, ansible_port: 2, ansible_group_priority: 1}
      hosts: b
    zone:
      children:
        inner:
          hosts: {c: {ansible_port: 3}}
      hosts: {c: {ansible_port: 4}}
""",
    },
    "TOML": {
        "hosts.toml": '[k8s]\nchildren = ["web"]\n[k8s.vars]\nansible_user = "ops"\n'
        '[web.hosts]\na = {ansible_host = "192.0.2.1", ansible_port = 23}\nb = {}\n',
    },
    "repeated keys": {
        "hosts.yml": yaml_hosts("note: 1\nnote: 2", a="ansible_port: 1\nansible_port: 1"),
        "group_vars/all.yml": "kube_version: 1.31\nansible_user: ops\nkube_version: 1.32\n"
        "labels: {a: 1, a: 2}",
    },
    "a folder": {
        "prod/10-hosts.ini": "[web]\na ansible_user=first ansible_host=192.0.2.1\n",
        "prod/20-more.yml": "web:\n  hosts:\n    a: {ansible_user: second}\n    b:\n",
        "prod/30-zone/hosts": "[db]\nc\n[k8s:children]\nweb\n[k8s:vars]\nansible_port=23",
        "prod/30-zone/group_vars/all.yml": "ansible_user: not-read",
        "prod/group_vars/all.yml": "ansible_private_key_file: '{{ inventory_dir }}/id'",
        "prod/host_vars/b": "ansible_user: '{{ inventory_file | basename }}'",
        "prod/README.md": "readme",
        "prod/hosts.bak": "stale",
        "prod/.hidden": "hidden",
        "prod/id": "-----BEGIN A KEY-----\nabc\n",
        "prod/ssh_config": CONFIG,
        "prod/patches/kube-apiserver.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: a}",
    },
    "-F": {
        "hosts": "a ansible_ssh_common_args='-F one'\n"
        "b ansible_ssh_args='-F {{ inventory_dir }}/one' ansible_user=own\n"
        "c ansible_ssh_args=-Fone ansible_ssh_extra_args='-qCF two'\n"
        "d ansible_ssh_args='-F one' ansible_ssh_common_args='-F none'",
        "one": CONFIG,
        "two": "Host c\n  HostName 192.0.2.3\n",
    },
    "the order of ssh's arguments": {
        "hosts.yml": yaml_hosts(
            "ansible_user: variable\nansible_port: 1\nansible_private_key_file: /variable",
            a="ansible_ssh_args: -o User=args -p 2 -i /dev/null -J me@gate:23",
            b="ansible_ssh_common_args: -l common -o Port=3 -o IdentityFile=/common -i /variable",
            c="ansible_ssh_common_args: -o ProxyJump=gate -o HostKeyAlias=common\n"
            "ansible_ssh_extra_args: -o ProxyCommand=false -o hostkeyalias=extra",
            d="ansible_ssh_args: -o ProxyCommand='ssh -W %h:%p \"me@gate\"'\n"
            "ansible_ssh_extra_args: -o ProxyJump=gate",
        )
    },
    "the spelling of ssh's arguments": {
        "hosts.yml": yaml_hosts(
            a="""ansible_ssh_common_args: -o 'User "ops"' -o 'IdentityFile = "/a key"' -oPort=2""",
            b="ansible_ssh_common_args: -4 -c aes256-ctr -m hmac-sha2-256 -b 192.0.2.9 -K",
            c="ansible_ssh_common_args: >\n  -o CertificateFile=/one\n  -o CertificateFile=/two\n"
            """  -o 'UserKnownHostsFile="/a b" /c' -o HostName=192.0.2.3 -e none""",
        )
    },
    "variables that name others": users(
        "login: ops\nadmin: '{{ login }}'\nchief: '{{ admin }}'\nlost: '{{ nothing }}'\n"
        "ssh: {user: '{{ admin }}', password: \"{{ lookup('pipe', 'false') }}\"}\n"
        "same: '{{ ssh }}'\nnames: [x, '{{ admin }}']\nraw: !unsafe '{{login}}'\n"
        "second: '{{ 1 }}'\nnil: null",
        chain="{{ chief }}-{{ inventory_hostname }}",
        mapping="{{ ssh.user }}-{{ same['user'] }}",
        typed="{{ names[second] }}",
        defaults="{{ lost | default('a') }}{{ nothing.at.all | d('b') }}{{ lost is defined }}",
        omitted="{{ nothing | default(omit) }}",
        unsafe="{{ raw | length }}",
        empty="a{{ nil }}b",
        branch="{% if lost is defined %}{{ lost }}{% else %}none{% endif %}{# why #}",
    ),
    "the environment": users(
        plain="{{ lookup('env', 'LOGIN') }}",
        unset="{{ lookup('ansible.builtin.env', 'UNSET') | default('other', true) }}",
        fallback="{{ lookup('env', 'UNSET', default='given') }}",
        queried="{{ query('env', 'LOGIN') | first }}",
        text="{{ lookup('env', 'BRACES') | length }}",
    ),
    "filters": users(
        regex=r"{{ 'node-12' | regex_replace('^node-(\d+)$', 'u\1') }}",
        choice="{{ 'yes' | bool | ternary('a', 'b') }}{{ 'no' | ansible.builtin.bool }}",
        paths="{{ '/a/b/c' | dirname | basename }}{{ '~/d' | expanduser | realpath | basename }}",
        text="{{ 'a.b' | split('.') | last | upper | mandatory | quote }}{{ 'c-d'.split('-')[0] }}",
        numbers="u{{ '%02d' | format(2 * 3) }}",
    ),
    "other hosts": {
        "hosts": "[k8s:children]\nlate\nearly\n[early]\nb.example.com\n[late]\n192.0.2.7\n"
        "[gates]\ngate ansible_host=192.0.2.9 ansible_user=me\n[empty]",
        "group_vars/k8s.yml": """\
ansible_user: "{{ inventory_hostname_short }}-{{ group_names | join('-') }}-{{ groups.k8s[0] }}"
ansible_ssh_common_args: >-
  {% if 'gate' in groups['all'] and not groups.empty %}
  -o ProxyCommand='ssh -W %h:%p -p {{ hostvars['gate'].ansible_port | default(22) }}
  {{ hostvars.gate.ansible_user }}@{{ groups.gates | map('extract', hostvars, 'ansible_host')
  | first }}'{% endif %}
""",
    },
}

# kubehop needs the output of `ansible-inventory --list` for these.
LISTED_CASES: dict[str, dict[str, str]] = {
    "a vault": {
        "hosts": "a ansible_user='{{ vault_user }}'",
        "host_vars/a/plain.yml": "ansible_port: 1",
        "host_vars/a/vault.yml": VAULT,
    },
    "a script": {
        "cloud.sh": """#!/bin/sh
echo '{"web": {"hosts": ["a"], "vars": {"ansible_user": "cloud"}},
       "_meta": {"hostvars": {"a": {"ansible_host": "192.0.2.1"}}}}'
"""
    },
    "a plugin": {
        "cloud/1.yml": "plugin: ansible.builtin.generator\nhosts: {name: 'w-{{ n }}'}\n"
        "layers: {n: ['1', '2']}",
        "cloud/2.yml": "plugin: ansible.builtin.constructed\n"
        "compose: {ansible_user: \"'u' ~ inventory_hostname\"}",
    },
}


def write(folder, files: dict[str, str]):
    """Write a case's files, and return the path of its inventory."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        if text.startswith("#!"):
            (folder / name).chmod(0o755)
    return folder / next(iter(files)).split("/")[0]
