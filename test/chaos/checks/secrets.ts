import { gunzipSync } from 'node:zlib';
import { paginateScan } from '@aws-sdk/client-dynamodb';
import { hasCanary } from '../history.ts';
import { FUNCTIONS, type Stage } from '../stage.ts';

/** The logs and state items that hold a Secret's value. */
export async function findLeaks({ world: { dynamo, cloud } }: Stage) {
  const places = FUNCTIONS.flatMap((name) => (hasCanary(cloud.logOf(name)) ? `the log of ${name}` : []));
  for await (const { Items = [] } of paginateScan({ client: dynamo }, { TableName: 'backflow-state' })) {
    for (const { pk, sk, data } of Items)
      if (hasCanary(data?.B ? gunzipSync(data.B).toString() : (data?.S ?? '')))
        places.push(`the item ${pk?.S} ${sk?.S}`);
  }
  return places;
}
