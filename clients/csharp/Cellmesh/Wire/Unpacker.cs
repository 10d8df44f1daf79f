#nullable enable

namespace Cellmesh.Wire
{
    using System;
    using System.Collections.Generic;
    using System.IO;
    using System.Numerics;

    /// <summary>Reads MessagePack. A list or a map grows as its items come, so a false count allocates nothing.</summary>
    internal static class Unpacker
    {
        /// <summary>All that walks a value is recursive, and a stack overflow cannot be caught.</summary>
        public const int DepthMax = 256;

        public static Value Whole(ReadOnlyMemory<byte> bytes)
        {
            var cursor = new Cursor(bytes);
            var value = Read(ref cursor, DepthMax);
            return cursor.IsEmpty ? value : throw new InvalidDataException("bytes follow a value");
        }

        /// <summary>The count of the array that comes next.</summary>
        public static ulong ArrayHead(ref Cursor cursor) => cursor.Byte() switch
        {
            var marker and >= 0x90 and <= 0x9f => marker & 0xfu,
            0xdc => cursor.BigEndian(2),
            0xdd => cursor.BigEndian(4),
            _ => throw new InvalidDataException("an array is missing"),
        };

        public static Value Read(ref Cursor cursor, int depthLeft)
        {
            var marker = cursor.Byte();
            switch (marker)
            {
                case <= 0x7f or >= 0xe0: return (int)(sbyte)marker;
                case <= 0x8f: return Map(ref cursor, marker & 0xfu, depthLeft);
                case <= 0x9f: return List(ref cursor, marker & 0xfu, depthLeft);
                case <= 0xbf: return Cursor.Text(cursor.Take(marker & 0x1fu));
                case 0xc0: return Value.Nil;
                case 0xc2 or 0xc3: return marker == 0xc3;
                case >= 0xc4 and <= 0xc6: return new Value(cursor.Take(cursor.BigEndian(1 << (marker - 0xc4))).ToArray());
                case >= 0xc7 and <= 0xc9 when cursor.BigEndian(1 << (marker - 0xc7)) == 16: return Extension(ref cursor);
                case 0xca: return BitConverter.Int32BitsToSingle((int)cursor.BigEndian(4));
                case 0xcb: return BitConverter.Int64BitsToDouble((long)cursor.BigEndian(8));
                case >= 0xcc and <= 0xcf: return cursor.BigEndian(1 << (marker - 0xcc));
                case 0xd0: return (int)(sbyte)cursor.BigEndian(1);
                case 0xd1: return (int)(short)cursor.BigEndian(2);
                case 0xd2: return (int)cursor.BigEndian(4);
                case 0xd3: return (long)cursor.BigEndian(8);
                case 0xd8: return Extension(ref cursor);
                case >= 0xd9 and <= 0xdb: return Cursor.Text(cursor.Take(cursor.BigEndian(1 << (marker - 0xd9))));
                case 0xdc or 0xdd: return List(ref cursor, cursor.BigEndian(2 << (marker - 0xdc)), depthLeft);
                case 0xde or 0xdf: return Map(ref cursor, cursor.BigEndian(2 << (marker - 0xde)), depthLeft);
                default: throw new InvalidDataException($"no value of the protocol begins with 0x{marker:x2}");
            }
        }

        private static Value Extension(ref Cursor cursor) => cursor.Byte() switch
        {
            1 => EntityId.Read(cursor.Take(16).Span),
            2 => new BigInteger(cursor.Take(16).Span, isUnsigned: true, isBigEndian: true),
            3 => new BigInteger(cursor.Take(16).Span, isUnsigned: false, isBigEndian: true),
            var type => throw new InvalidDataException($"the protocol has no extension type {type}"),
        };

        private static Value List(ref Cursor cursor, ulong count, int depthLeft)
        {
            var (items, inside) = (new List<Value>(), Deeper(depthLeft));
            for (; count > 0; count--) items.Add(Read(ref cursor, inside));
            return new Value(items);
        }

        private static Value Map(ref Cursor cursor, ulong count, int depthLeft)
        {
            var (map, inside) = (new Dictionary<Value, Value>(), Deeper(depthLeft));
            for (; count > 0; count--) map[Read(ref cursor, inside)] = Read(ref cursor, inside);
            return new Value(map);
        }

        private static int Deeper(int depthLeft) =>
            depthLeft > 0 ? depthLeft - 1 : throw new InvalidDataException($"a value nests deeper than {DepthMax}");
    }
}
