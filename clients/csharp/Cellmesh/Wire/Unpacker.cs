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
        /// <summary>Reading, comparing and copying a value are all recursive, and .NET cannot catch a stack overflow.</summary>
        public const int DepthMax = 256;

        /// <summary>Every extension in the protocol has this size.</summary>
        private const int ExtensionBytes = 16;

        /// <summary>Reads one value, which must take all of the bytes.</summary>
        public static Value Unpack(ReadOnlyMemory<byte> bytes)
        {
            var cursor = new Cursor(bytes);
            var value = Read(ref cursor, DepthMax);
            if (!cursor.IsEmpty) throw new InvalidDataException("bytes follow a value");
            return value;
        }

        /// <summary>Reads the start of an array. The caller reads its items.</summary>
        public static ulong ReadArrayLength(ref Cursor cursor) => cursor.Byte() switch
        {
            var marker and >= Marker.FixArray and < Marker.FixStr => (ulong)(marker - Marker.FixArray),
            Marker.Array16 => cursor.BigEndian(2),
            Marker.Array32 => cursor.BigEndian(4),
            _ => throw new InvalidDataException("an array is missing"),
        };

        public static Value Read(ref Cursor cursor, int depthLeft)
        {
            var marker = cursor.Byte();
            switch (marker)
            {
                case < Marker.FixMap or >= Marker.NegativeFixInt: return (int)(sbyte)marker;
                case < Marker.FixArray: return ReadMap(ref cursor, (ulong)(marker - Marker.FixMap), depthLeft);
                case < Marker.FixStr: return ReadList(ref cursor, (ulong)(marker - Marker.FixArray), depthLeft);
                case < Marker.Nil: return Cursor.Text(cursor.Take((ulong)(marker - Marker.FixStr)));

                case Marker.Nil: return Value.Nil;
                case Marker.False: return false;
                case Marker.True: return true;
                case Marker.Float32: return BitConverter.Int32BitsToSingle((int)cursor.BigEndian(4));
                case Marker.Float64: return BitConverter.Int64BitsToDouble((long)cursor.BigEndian(8));
                case Marker.Int8: return (int)(sbyte)cursor.BigEndian(1);
                case Marker.Int16: return (int)(short)cursor.BigEndian(2);
                case Marker.Int32: return (int)cursor.BigEndian(4);
                case Marker.Int64: return (long)cursor.BigEndian(8);
                case >= Marker.UInt8 and <= Marker.UInt64: return ReadUnsigned(ref cursor, marker, Marker.UInt8);

                case Marker.Array16: return ReadList(ref cursor, cursor.BigEndian(2), depthLeft);
                case Marker.Array32: return ReadList(ref cursor, cursor.BigEndian(4), depthLeft);
                case Marker.Map16: return ReadMap(ref cursor, cursor.BigEndian(2), depthLeft);
                case Marker.Map32: return ReadMap(ref cursor, cursor.BigEndian(4), depthLeft);
                case >= Marker.Str8 and <= Marker.Str32:
                    return Cursor.Text(cursor.Take(ReadUnsigned(ref cursor, marker, Marker.Str8)));
                case >= Marker.Bin8 and <= Marker.Bin32:
                    return new Value(cursor.Take(ReadUnsigned(ref cursor, marker, Marker.Bin8)).ToArray());

                case Marker.FixExt16:
                    return ReadExtension(ref cursor);
                case >= Marker.Ext8 and <= Marker.Ext32:
                    var length = ReadUnsigned(ref cursor, marker, Marker.Ext8);
                    if (length == ExtensionBytes) return ReadExtension(ref cursor);
                    break;
            }
            throw new InvalidDataException($"no value of the protocol begins with 0x{marker:x2}");
        }

        /// <summary>Reads a number of 1, 2, 4 or 8 bytes. The marker's place in its family gives the width.</summary>
        private static ulong ReadUnsigned(ref Cursor cursor, byte marker, byte firstOfFamily) =>
            cursor.BigEndian(1 << (marker - firstOfFamily));

        private static Value ReadExtension(ref Cursor cursor) => cursor.Byte() switch
        {
            ValueExtension.Entity => EntityId.Read(cursor.Take(ExtensionBytes).Span),
            ValueExtension.WideUint => new BigInteger(cursor.Take(ExtensionBytes).Span, isUnsigned: true, isBigEndian: true),
            ValueExtension.WideInt => new BigInteger(cursor.Take(ExtensionBytes).Span, isUnsigned: false, isBigEndian: true),
            var type => throw new InvalidDataException($"the protocol has no extension type {type}"),
        };

        private static Value ReadList(ref Cursor cursor, ulong count, int depthLeft)
        {
            CheckDepth(depthLeft);

            var items = new List<Value>();
            for (var index = 0ul; index < count; index++) items.Add(Read(ref cursor, depthLeft - 1));
            return new Value(items);
        }

        private static Value ReadMap(ref Cursor cursor, ulong count, int depthLeft)
        {
            CheckDepth(depthLeft);

            var map = new Dictionary<Value, Value>();
            for (var index = 0ul; index < count; index++)
            {
                var key = Read(ref cursor, depthLeft - 1);
                map[key] = Read(ref cursor, depthLeft - 1);
            }
            return new Value(map);
        }

        private static void CheckDepth(int depthLeft)
        {
            if (depthLeft <= 0) throw new InvalidDataException($"a value nests deeper than {DepthMax}");
        }
    }
}
