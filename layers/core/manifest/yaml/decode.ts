import { isUtf8 } from 'node:buffer';
import { refuser, YAML_LIMITS, YamlError } from './errors.ts';

const FORBIDDEN = /[^\t\n\r -~\u00a0-\u2027\u202a-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]|\r(?!\n)/u;

/** How UTF-16 and UTF-32 start when read as UTF-8: a garbled byte order mark, if any, and then a zero byte. */
const WIDE_ENCODING = /^\ufffd{0,2}.?\0/s;

function firstInvalidLine(bytes: Buffer): number {
  const reencoded = Buffer.from(bytes.toString());
  let line = 1;
  for (let at = 0; at < bytes.length && bytes[at] === reencoded[at]; at++) if (bytes[at] === 0x0a) line++;
  return line;
}

/** A file's text, with its byte order mark if it has one. */
export function decodeText(content: Buffer | string): string {
  if (Buffer.byteLength(content) > YAML_LIMITS.bytes) {
    throw new YamlError('LimitExceeded', 1, `the file is larger than ${YAML_LIMITS.bytes / 2 ** 20} MiB; split it`);
  }
  const text = content.toString();
  if (WIDE_ENCODING.test(text)) {
    throw new YamlError('InvalidEncoding', 1, 'the file is UTF-16, UTF-32 or binary; save it as UTF-8');
  }
  if (typeof content === 'string' || isUtf8(content)) return text;
  throw new YamlError('InvalidEncoding', firstInvalidLine(content), 'the text is not valid UTF-8; save it as UTF-8');
}

/** Refuses the characters that Kubernetes rejects in YAML, and those that only some readers take for a line end. */
export function checkYamlCharacters(text: string): void {
  const found = FORBIDDEN.exec(text);
  if (!found) return;
  const code = found[0].charCodeAt(0).toString(16).toUpperCase().padStart(4, '0');
  const message =
    found[0] === '\r'
      ? 'a line ends with a carriage return alone; save the file with LF or CRLF line ends'
      : `the control character U+${code} is not allowed; remove it, or write it as \\u${code} in double quotes`;
  refuser(text)(found.index, message, 'InvalidEncoding');
}
