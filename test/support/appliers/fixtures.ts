import { stringify } from 'yaml';

/** The least spec that an `ApplicationSet` can have. */
export const EMPTY_SET = { generators: [], template: { metadata: {}, spec: { project: 'default', destination: {} } } };

/** A chart in the folder `chart`, which makes the ConfigMap `charted` from the value `size`. */
export function chartFiles(version = '1.0.0') {
  const template =
    'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: charted\n  namespace: {{ .Release.Namespace }}\n';
  return {
    'chart/Chart.yaml': stringify({ apiVersion: 'v2', name: 'chart', version }),
    'chart/values.yaml': 'size: small\n',
    'chart/templates/charted.yaml': `${template}data:\n  size: {{ .Values.size }}\n  version: {{ .Chart.Version }}\n`,
  };
}

/** A file as a person wrote it, with a comment that only that file has. */
export function personsFile(object: object) {
  return `# Ask the platform team first.\n${stringify(object)}`;
}

/** `${name}`, which would be a mistake anywhere else in this code. */
export function placeholder(name: string) {
  return `$\{${name}}`;
}

/** A chart in the folder `chart`, whose Deployment `web` takes its image and count from values, and nothing else. */
export function workloadChart(version = '1.0.0') {
  return {
    'chart/Chart.yaml': stringify({ apiVersion: 'v2', name: 'chart', version }),
    'chart/values.yaml': 'replicaCount: 2\nimage:\n  repository: registry.invalid/web\n  tag: "1.0"\n',
    'chart/templates/web.yaml': `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    chart: v{{ .Chart.Version }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
`,
  };
}
