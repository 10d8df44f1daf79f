#nullable enable

namespace Cellmesh.Wire
{
    /// <summary>Which of the client's inputs its entity has played, and where those have left it.</summary>
    internal readonly struct InputAck
    {
        public readonly ulong LastCall;
        public readonly uint Spare;
        public readonly float X;
        public readonly float Y;
        public readonly float Z;

        public InputAck(ProtoReader reader) : this()
        {
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case InputAckFields.LastCall: LastCall = reader.UInt64; break;
                    case InputAckFields.Spare: Spare = reader.UInt32; break;
                    case InputAckFields.X: X = reader.Float; break;
                    case InputAckFields.Y: Y = reader.Float; break;
                    case InputAckFields.Z: Z = reader.Float; break;
                }
            }
        }
    }
}
