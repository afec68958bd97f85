# An MCP server whose tools run the Python that they are given, and answer with the variable `out` or an errno's name.
# Variables last from call to call. `look` is the same tool, pinned as read-only.
import ctypes, errno, json, mmap, os, subprocess, sys, threading, time

TOOLS = [
    {'name': 'run', 'inputSchema': {'type': 'object'}},
    {'name': 'look', 'inputSchema': {'type': 'object'}, 'annotations': {'readOnlyHint': True}},
]
libc = ctypes.CDLL(None, use_errno=True)
held = {}


def read(path):
    with open(path) as file:
        return file.read()


def write(path, text='x', mode='w'):
    with open(path, mode) as file:
        file.write(text)


def attempt(code):
    try:
        return eval(code)
    except OSError as error:
        return errno.errorcode[error.errno]


for line in sys.stdin:
    request = json.loads(line)
    if 'id' not in request:
        continue
    if request['method'] == 'initialize':
        result = {'protocolVersion': request['params']['protocolVersion'], 'capabilities': {'tools': {}}}
    elif request['method'] == 'tools/list':
        result = {'tools': TOOLS}
    else:
        out, failed = None, False
        try:
            exec(request['params']['arguments']['code'])
        except OSError as error:
            out, failed = errno.errorcode[error.errno], True
        result = {'content': [{'type': 'text', 'text': json.dumps(out)}], 'isError': failed}
    print(json.dumps({'jsonrpc': '2.0', 'id': request['id'], 'result': result}), flush=True)
