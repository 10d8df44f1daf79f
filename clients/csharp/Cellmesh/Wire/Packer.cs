#nullable enable

namespace Cellmesh.Wire
{
    using System;
    using System.Collections.Generic;
    using System.Numerics;
    using System.Text;

    /// <summary>Writes a call's arguments as MessagePack, and refuses what the server would refuse.</summary>
    internal sealed class Packer
    {
        private readonly List<byte> written = new List<byte>();

        public static byte[] Pack(Value value)
        {
            var packer = new Packer();
            packer.Write(value, 0);
            return packer.written.ToArray();
        }

        private static RefusalException BadArguments(string reason) => RefusalException.NotSent("bad_arguments", reason);

        private void Write(Value value, int depth)
        {
            switch (value?.Content)
            {
                case null:
                    written.Add(Marker.Nil);
                    break;
                case bool flag:
                    written.Add(flag ? Marker.True : Marker.False);
                    break;
                case BigInteger integer:
                    WriteInteger(integer);
                    break;
                case float single when float.IsFinite(single):
                    WriteMarked(Marker.Float32, (uint)BitConverter.SingleToInt32Bits(single), 4);
                    break;
                case double number when double.IsFinite(number):
                    WriteMarked(Marker.Float64, (ulong)BitConverter.DoubleToInt64Bits(number), 8);
                    break;
                case string text:
                    WriteString(text);
                    break;
                case byte[] bytes:
                    WriteLength(Marker.Bin8, bytes.Length);
                    written.AddRange(bytes);
                    break;
                case EntityId entity:
                    WriteExtension(ValueExtension.Entity, entity.ToBytes());
                    break;
                case List<Value> items:
                    StartCollection(Marker.FixArray, Marker.Array16, items.Count, depth);
                    foreach (var item in items) Write(item, depth + 1);
                    break;
                case Dictionary<Value, Value> map:
                    StartCollection(Marker.FixMap, Marker.Map16, map.Count, depth);
                    foreach (var (key, item) in map)
                    {
                        Write(key, depth + 1);
                        Write(item, depth + 1);
                    }
                    break;
                default:
                    throw BadArguments($"{value} is not a finite number.");
            }
        }

        private void StartCollection(byte fixMarker, byte marker16, int count, int depth)
        {
            if (depth == Limit.ArgumentDepth) throw BadArguments($"The arguments nest deeper than {Limit.ArgumentDepth}.");
            if (count > Limit.ArgumentItems) throw BadArguments($"{count} items are more than {Limit.ArgumentItems}.");

            if (count < 16) written.Add((byte)(fixMarker + count));
            else WriteMarked(marker16, (ulong)count, 2);
        }

        private void WriteInteger(BigInteger integer)
        {
            if (integer >= -32 && integer < 128)
            {
                written.Add((byte)(int)integer);
            }
            else if (integer > 0 && integer <= ulong.MaxValue)
            {
                WriteNarrowest(Marker.UInt8, (ulong)integer, (ulong)integer);
            }
            else if (integer < 0 && integer >= long.MinValue)
            {
                // A negative number needs the bits of its complement, and one more for the sign.
                var bits = (ulong)(long)integer;
                WriteNarrowest(Marker.Int8, bits, ~bits << 1);
            }
            else
            {
                WriteWideInteger(integer);
            }
        }

        private void WriteWideInteger(BigInteger integer)
        {
            var isNegative = integer.Sign < 0;
            var significant = integer.ToByteArray(isUnsigned: !isNegative, isBigEndian: true);
            if (significant.Length > 16) throw BadArguments("An integer is over 128 bits.");

            // Extend the sign to the full width.
            var bytes = new byte[16];
            if (isNegative) Array.Fill(bytes, byte.MaxValue);
            significant.CopyTo(bytes, bytes.Length - significant.Length);

            WriteExtension(isNegative ? ValueExtension.WideInt : ValueExtension.WideUint, bytes);
        }

        private void WriteExtension(int type, byte[] bytes)
        {
            WriteMarked(Marker.FixExt16, (ulong)type, 1);
            written.AddRange(bytes);
        }

        private void WriteString(string text)
        {
            var bytes = Encoding.UTF8.GetBytes(text);
            if (bytes.Length < 32) written.Add((byte)(Marker.FixStr + bytes.Length));
            else WriteLength(Marker.Str8, bytes.Length);
            written.AddRange(bytes);
        }

        private void WriteLength(byte firstOfFamily, int length) => WriteNarrowest(firstOfFamily, (ulong)length, (ulong)length);

        /// <summary>Writes the bits in the narrowest format of a family that has room for the magnitude.</summary>
        private void WriteNarrowest(byte firstOfFamily, ulong bits, ulong magnitude)
        {
            var place = magnitude switch
            {
                <= byte.MaxValue => 0,
                <= ushort.MaxValue => 1,
                <= uint.MaxValue => 2,
                _ => 3,
            };
            WriteMarked((byte)(firstOfFamily + place), bits, 1 << place);
        }

        /// <summary>Writes a marker, and then the lowest <paramref name="width"/> bytes of a number, big-endian.</summary>
        private void WriteMarked(byte marker, ulong bits, int width)
        {
            written.Add(marker);
            for (var shift = (width - 1) * 8; shift >= 0; shift -= 8) written.Add((byte)(bits >> shift));
        }
    }
}
