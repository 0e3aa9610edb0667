import { StateTable } from '#core/state';

type Item = Record<string, { S?: string }>;

/** The real `StateTable` over a map. `beforeWrite` is told of each write, and may throw to stand for a crash. */
export function memoryStateTable(beforeWrite: (key: string) => void = () => {}) {
  const items = new Map<string, Item>();
  const keyOf = ({ pk, sk }: Item) => `${pk.S} ${sk.S}`;
  const write = (key: Item, item?: Item) => {
    beforeWrite(keyOf(key));
    if (item?.data.B?.length > 400 * 1024)
      throw Object.assign(new Error('Item size has exceeded the maximum'), {
        name: 'ValidationException',
        $metadata: {},
      });
    if (item) items.set(keyOf(key), item);
    else items.delete(keyOf(key));
  };
  const commands = {
    GetItemCommand: ({ Key }) => ({ Item: items.get(keyOf(Key)) }),
    BatchGetItemCommand: ({ RequestItems }) => ({
      Responses: { state: RequestItems.state.Keys.flatMap((key) => items.get(keyOf(key)) ?? []) },
    }),
    PutItemCommand({ Item, ConditionExpression, ExpressionAttributeValues }) {
      if (ConditionExpression && items.get(keyOf(Item))?.revision.S !== ExpressionAttributeValues?.[':read'].S)
        throw Object.assign(new Error('The conditional request failed'), { name: 'ConditionalCheckFailedException' });
      write(Item, Item);
    },
    DeleteItemCommand: ({ Key }) => write(Key),
    BatchWriteItemCommand({ RequestItems }) {
      for (const { PutRequest, DeleteRequest } of RequestItems.state)
        write(PutRequest?.Item ?? DeleteRequest.Key, PutRequest?.Item);
    },
    QueryCommand({ ExpressionAttributeValues: values, ExclusiveStartKey, Limit, Select }) {
      const [from, to] = [values[':from']?.S ?? '', values[':to']?.S ?? '\u{10ffff}'];
      const after = ExclusiveStartKey?.sk.S ?? '';
      const page = [...items.values()]
        .filter(({ pk, sk }) => pk.S === values[':pk'].S && sk.S >= from && sk.S <= to && sk.S > after)
        .sort((a, b) => (a.sk.S < b.sk.S ? -1 : 1))
        .slice(0, Limit);
      if (Select === 'COUNT') return { Count: page.length };
      return { Items: page, LastEvaluatedKey: page.length === Limit ? page.at(-1) : undefined };
    },
  };
  const send = async (command) => commands[command.constructor.name](command.input) ?? {};
  return new StateTable({ send }, 'state');
}
