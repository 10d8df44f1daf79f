const EPOCH = 1_900_000_000_000_000;

const welcome = (received, server, offset) => ({
  received_micros: received,
  server_micros: EPOCH + server,
  offset_micros: EPOCH + offset,
});
const pong = (sent, ...rest) => ({ sent_micros: sent, ...welcome(...rest) });

export const clock = [
  {
    name: 'the first pong overrules the welcome, and the shortest round trip wins',
    welcome: welcome(1_000_000, 5_000_000, 4_000_000),
    pongs: [
      pong(1_000_000, 1_080_000, 5_050_000, 4_010_000),
      pong(2_000_000, 2_020_000, 6_030_000, 4_020_000),
      pong(3_000_000, 3_400_000, 7_390_000, 4_020_000),
    ],
  },
  {
    name: 'a pong counts until 8 more have come',
    welcome: welcome(0, 0, 0),
    pongs: [
      pong(0, 10_000, 6000, 1000),
      pong(1_000_000, 1_020_000, 1_012_000, 1000),
      ...[2, 3, 4, 5, 6, 7].map((second) => pong(second * 1e6, second * 1e6 + 40_000, second * 1e6 + 23_000, 1000)),
      pong(8_000_000, 8_040_000, 8_023_000, 2000),
      pong(9_000_000, 9_040_000, 9_023_000, 3000),
    ],
  },
];
