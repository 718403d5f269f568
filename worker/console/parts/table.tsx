import type { ComponentChildren } from "preact";

export interface Column<Row> {
  title: string;
  /** `lead` names the row, `wide` takes the spare room, and `minor` is left out on a phone. */
  kind?: "lead" | "number" | "wide" | "minor" | "number minor" | "buttons";
  cell(row: Row): ComponentChildren;
}

/** On a phone each row becomes a card, whose cells are labelled by `data-title`. */
export function Table<Row>({ rows, columns, keyOf }: { rows: Row[]; columns: Column<Row>[]; keyOf(row: Row): string }) {
  return (
    <div class="scrolls">
      <table>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} class={kind} scope="col">
                <span class={kind === "buttons" ? "unseen" : undefined}>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(({ title, kind, cell }) => (
                <td key={title} class={kind} data-title={title}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
