#!/usr/bin/python3
"""Runs the SQL examples of Markdown pages through psql, and reports in TAP.

    test/docs/run.py [PAGE]...      by default, README.md and docs/*.md

Each page gets a database of its own, with the tables of sample.sql and, unless the page creates it, the extension.
Its sql blocks run in order, in one session. Within a block:

    --> some text        must occur in the block's output, with any spacing
    --> ERROR: message   the same; any other error fails the block

A block is left out if the line before it is <!-- not run: why -->.
"""
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TEMPLATE = 'docs_sample'
DATABASE = 'docs'
SEPARATOR = '== next example =='
BLOCK = re.compile(r'^(?P<skip> *<!-- not run: .+ -->\n)? *```sql\n(?P<sql>.*?)^ *```$', re.MULTILINE | re.DOTALL)


@dataclass
class Example:
    line: int
    sql: str

    def faults(self, output):
        expected = re.findall(r'^ *--> (.+)$', self.sql, re.MULTILINE)
        errors = re.findall(r'\b(?:ERROR|FATAL|error): .*|invalid command .*', output)
        return [f'missing from the output: {text}' for text in expected if not occurs(text, output)] + \
               [f'unexpected {error}' for error in errors if not any(occurs(text, error) for text in expected)]


def occurs(part, whole):
    return ''.join(part.split()) in ''.join(whole.split())


def psql(database, script, stop_on_error=True):
    command = ['psql', '--no-psqlrc', '--quiet', f'--set=ON_ERROR_STOP={int(stop_on_error)}', '--dbname', database]
    result = subprocess.run(command, input=script, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if stop_on_error and result.returncode != 0:
        sys.exit(result.stdout)
    return result.stdout


def examples_of(page):
    text = page.read_text()
    return [Example(text.count('\n', 0, block.start()) + 1, block['sql'])
            for block in BLOCK.finditer(text) if not block['skip']]


def roles():
    return set(psql('postgres', 'COPY (SELECT oid::regrole FROM pg_roles) TO stdout').splitlines())


def outputs_of(examples):
    """What each example prints. Those after a lost connection print an error."""
    script = ''.join(f'{example.sql}\n;\n\\echo {SEPARATOR}\n' for example in examples)
    roles_before = roles()
    psql('postgres', f'CREATE DATABASE {DATABASE} TEMPLATE {TEMPLATE};'
                     f'ALTER DATABASE {DATABASE} SET search_path = public, sample;'
                     f'ALTER DATABASE {DATABASE} SET default_statistics_target = 400')  # ANALYZE reads every row
    if not re.search(r'CREATE EXTENSION (IF NOT EXISTS )?helios_mv', script):
        psql(DATABASE, 'CREATE EXTENSION helios_mv')
    outputs = psql(DATABASE, script, stop_on_error=False).split(SEPARATOR)
    psql('postgres', f'DROP DATABASE {DATABASE} WITH (FORCE);' +
         ''.join(f'DROP ROLE {role};' for role in roles() - roles_before))
    return outputs + ['error: not reached'] * (len(examples) - len(outputs))


def main():
    pages = [Path(name) for name in sys.argv[1:]] or [*ROOT.glob('README.md'), *sorted(ROOT.glob('docs/*.md'))]
    psql('postgres', f'CREATE DATABASE {TEMPLATE}')
    psql(TEMPLATE, Path(__file__).with_name('sample.sql').read_text())
    count = failures = 0
    for page in pages:
        examples = examples_of(page)
        for example, output in zip(examples, outputs_of(examples) if examples else []):
            faults = example.faults(output)
            count += 1
            failures += bool(faults)
            print(f'{"not ok" if faults else "ok"} {count} - {page.name}:{example.line}')
            for line in faults + output.splitlines() if faults else []:
                print(f'# {line}')
    psql('postgres', f'DROP DATABASE {TEMPLATE}')
    print(f'1..{count}')
    return failures > 0


if __name__ == '__main__':
    sys.exit(main())
