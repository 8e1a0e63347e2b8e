/** What Python's `Panels` and the views tell each other. */

export type Index = number[];

/** A box of elements: on each axis a position, or a range that ends before `stop`. */
export type Region = (number | [start: number, stop: number])[];

/** The first row, the row after the last, and likewise the columns. */
export type Window = [top: number, bottom: number, left: number, right: number];

/** What the viewer chose to see. Python answers with a picture. */
export interface Look {
  /** A position on each axis; those of the axes drawn mean nothing. */
  at: Index;
  window: Window | null;
  /** Whether to draw the channels as colours. Null leaves it to the values. */
  rgb: boolean | null;
}

export type PanelRequest = { type: "resend" } | ({ type: "look"; panel: string } & Look);

/** Comes with two buffers: the grid's values, as float32 or float64, and 256 RGBA colours. */
export interface PictureHeader extends Look {
  type: "picture";
  panel: string;
  shape: number[];
  /** In an error's map, NaN stands for "not known". */
  role: "values" | "gradient" | "error";
  dtype: string;
  /** Of the whole tensor's finite values. */
  range: [number, number];
  specials: { kind: "NaN" | "+inf" | "-inf"; count: number; first: Index }[];
  /** The ends of the range that are off the scale, and where they are. */
  outliers: [value: number, index: Index][];
  kind: "empty" | "number" | "line" | "map" | "rgb";
  axes: [down: number | null, across: number | null];
  /** The axis that can be drawn as colours. */
  channelAxis: number | null;
  window: Window;
  /** How many rows and columns of the tensor one cell stands for. It holds their mean. */
  steps: [number, number];
  /** The values at the ends of the colour bar, or at the bottom and top of a line. */
  scale: [number, number];
  /** The planes are a map's one, a line's low and high, or an image's channels. */
  grid: [rows: number, columns: number, planes: number];
  /** The text of each cell, if there are few. */
  numbers: string[];
  /** Elements that a thumbnail would lose. The values are as Python writes them, such as "-inf". */
  lone: [value: string, index: Index][];
  /** Whether the values are only bytes, from 0 to 255 along the scale. The true ones will follow. */
  isRough: boolean;
  /** Elements that nothing has written. A third buffer then has a byte for each cell: 1 if it has any. */
  unwritten?: { count: number; first: Index };
}

/** Slopes to draw over a picture. Its buffers are as a picture's, with the values in float64. */
export interface SlopesMessage {
  type: "slopes";
  panel: string;
  /** Null takes them away. */
  over: OverlayHeader | null;
}

/** Its cells are those of the picture with this shape, slice and window. Each holds its steepest. */
export interface OverlayHeader extends Pick<PictureHeader, "shape" | "at" | "window"> {
  planes: number;
  /** The size of the whole tensor's largest finite slope. */
  largest: number;
  /** The text of each cell that moves, if there are few. */
  numbers: string[];
}
