#nullable enable

namespace Cellmesh.Wire
{
    using System.Collections.Generic;
    using System.Text;

    /// <summary>Writes one protobuf message, and leaves out fields that have their defaults. Its calls can be chained.</summary>
    internal sealed class ProtoWriter
    {
        private readonly List<byte> written = new List<byte>();

        public ProtoWriter Number(int field, ulong number)
        {
            if (number == 0) return this;

            WriteTag(field, WireType.Varint);
            WriteVarint(number);
            return this;
        }

        public ProtoWriter Bool(int field, bool value) => Number(field, value ? 1ul : 0);

        public ProtoWriter String(int field, string? text) => Bytes(field, Encoding.UTF8.GetBytes(text ?? ""));

        public ProtoWriter Bytes(int field, byte[]? bytes)
        {
            if (bytes is not null && bytes.Length > 0) WriteDelimited(field, bytes);
            return this;
        }

        public ProtoWriter Message(int field, ProtoWriter? message)
        {
            if (message is not null) WriteDelimited(field, message.written);
            return this;
        }

        public byte[] ToArray() => written.ToArray();

        private void WriteDelimited(int field, ICollection<byte> bytes)
        {
            WriteTag(field, WireType.Delimited);
            WriteVarint((ulong)bytes.Count);
            written.AddRange(bytes);
        }

        private void WriteTag(int field, uint wireType) => WriteVarint(((ulong)field << WireType.Bits) | wireType);

        private void WriteVarint(ulong number)
        {
            while (number >= 0x80)
            {
                written.Add((byte)(number | 0x80));
                number >>= 7;
            }
            written.Add((byte)number);
        }
    }
}
