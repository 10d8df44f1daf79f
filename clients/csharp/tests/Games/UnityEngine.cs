// Stand-ins for what the manual's example uses of Unity, so that its use of the SDK is compiled.
namespace UnityEngine
{
    public class Object
    {
        public static void Destroy(Object target) { }
    }

    public class MonoBehaviour : Object { }

    public enum PrimitiveType { Capsule }

    public class GameObject : Object
    {
        public Transform transform;
        public static GameObject CreatePrimitive(PrimitiveType type) => null;
    }

    public class Transform
    {
        public void SetPositionAndRotation(Vector3 position, Quaternion rotation) { }
    }

    public struct Vector3
    {
        public Vector3(float x, float y, float z) { }
    }

    public struct Quaternion
    {
        public static Quaternion Euler(float x, float y, float z) => default;
    }

    public static class Mathf
    {
        public const float Rad2Deg = 57.29578f;
    }

    public static class Debug
    {
        public static void Log(object message) { }
    }

    public static class Input
    {
        public static float GetAxisRaw(string axisName) => 0;
    }

    public static class PlayerPrefs
    {
        public static string GetString(string key) => "";
        public static void SetString(string key, string value) { }
    }
}
