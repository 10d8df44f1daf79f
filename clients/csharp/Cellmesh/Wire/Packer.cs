#nullable enable

namespace Cellmesh.Wire
{
    using System;
    using System.Collections.Generic;
    using System.Numerics;
    using System.Text;

    /// <summary>Writes a call's arguments as MessagePack, and refuses what the server would.</summary>
    internal sealed class Packer
    {
        public const int DepthMax = 32;
        private const int ItemsMax = 4096;
        private readonly List<byte> written = new List<byte>();

        public static byte[] Pack(Value value)
        {
            var packer = new Packer();
            packer.Write(value, 0);
            return packer.written.ToArray();
        }

        private static RefusalException Bad(string reason) => RefusalException.NotSent("bad_arguments", reason);

        private void Write(Value value, int depth)
        {
            switch (value?.Content)
            {
                case null: written.Add(0xc0); break;
                case bool flag: written.Add((byte)(flag ? 0xc3 : 0xc2)); break;
                case BigInteger integer: Integer(integer); break;
                case float single when float.IsFinite(single): Head(0xca, (uint)BitConverter.SingleToInt32Bits(single), 4); break;
                case double number when double.IsFinite(number): Head(0xcb, (ulong)BitConverter.DoubleToInt64Bits(number), 8); break;
                case string text: Text(Encoding.UTF8.GetBytes(text)); break;
                case byte[] bytes: Counted(0xc4, bytes); break;
                case EntityId entity: Extension(1, entity.ToBytes()); break;
                case List<Value> items:
                    Collection(0x90, 0xdc, items.Count, depth);
                    foreach (var item in items) Write(item, depth + 1);
                    break;
                case Dictionary<Value, Value> map:
                    Collection(0x80, 0xde, map.Count, depth);
                    foreach (var (key, item) in map)
                    {
                        Write(key, depth + 1);
                        Write(item, depth + 1);
                    }
                    break;
                default: throw Bad($"{value} is not a finite number.");
            }
        }

        private void Collection(int shortMarker, int longMarker, int count, int depth)
        {
            if (depth == DepthMax) throw Bad($"The arguments nest deeper than {DepthMax}.");
            if (count > ItemsMax) throw Bad($"{count} items are more than {ItemsMax}.");
            if (count < 16) written.Add((byte)(shortMarker | count));
            else Head(longMarker, (ulong)count, 2);
        }

        private void Integer(BigInteger integer)
        {
            if (integer >= -32 && integer < 128) written.Add((byte)(int)integer);
            else if (integer > 0 && integer <= ulong.MaxValue) Narrowest(0xcc, (ulong)integer, (ulong)integer);
            else if (integer < 0 && integer >= long.MinValue) Narrowest(0xd0, (ulong)(long)integer, (ulong)~(long)integer << 1);
            else Wide(integer);
        }

        private void Wide(BigInteger integer)
        {
            var isNegative = integer.Sign < 0;
            var digits = integer.ToByteArray(isUnsigned: !isNegative, isBigEndian: true);
            if (digits.Length > 16) throw Bad("An integer is over 128 bits.");
            var bytes = new byte[16];
            if (isNegative) Array.Fill(bytes, byte.MaxValue);
            digits.CopyTo(bytes, 16 - digits.Length);
            Extension(isNegative ? 3u : 2u, bytes);
        }

        private void Extension(uint type, byte[] bytes)
        {
            Head(0xd8, type, 1);
            written.AddRange(bytes);
        }

        private void Text(byte[] bytes)
        {
            if (bytes.Length >= 32)
            {
                Counted(0xd9, bytes);
                return;
            }
            written.Add((byte)(0xa0 | bytes.Length));
            written.AddRange(bytes);
        }

        private void Counted(int firstMarker, byte[] bytes)
        {
            Narrowest(firstMarker, (ulong)bytes.Length, (ulong)bytes.Length);
            written.AddRange(bytes);
        }

        /// <summary>The markers for 1, 2, 4 and 8 bytes follow one another. The magnitude decides among them.</summary>
        private void Narrowest(int firstMarker, ulong bits, ulong magnitude)
        {
            var step = magnitude <= byte.MaxValue ? 0 : magnitude <= ushort.MaxValue ? 1 : magnitude <= uint.MaxValue ? 2 : 3;
            Head(firstMarker + step, bits, 1 << step);
        }

        private void Head(int marker, ulong bits, int width)
        {
            written.Add((byte)marker);
            for (var shift = (width - 1) * 8; shift >= 0; shift -= 8) written.Add((byte)(bits >> shift));
        }
    }
}
